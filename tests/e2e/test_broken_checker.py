"""A failure of the checker itself drains no node and stops no job."""

import pytest

from job import Run

DAMAGE = {
    "missing": None,
    "crashing": "ulimit -c 0; kill -SEGV $$",
    "unloadable": "echo 'error while loading shared libraries: libgone.so.1' >&2; exit 127",
}


def run_both_kinds_of_job(cluster):
    """Returns the output of the one that asked for checks."""
    checked = cluster.submit("--sanity-check=gemm,allreduce", "--exclude=n[3-4]", nodes=2)
    bystander = cluster.submit("--nodelist=n3")

    assert (checked.wait(), bystander.wait()) == ("COMPLETED", "COMPLETED")
    assert checked.runs == [Run("n[1-2]", restart=0)]
    assert bystander.runs == [Run("n3", restart=0)]
    assert cluster.drained() == {}
    assert "sanity-check: passed" not in checked.output
    return checked.output


def test_a_broken_configuration_is_reported_and_harms_nobody(cluster):
    cluster.fault("n1", "wrong-gemm")
    cluster.configure('policy = {\n  on_fial = "stop";\n};')

    assert "60-test.conf:2: policy.on_fial" in run_both_kinds_of_job(cluster)


@pytest.mark.parametrize(
    ("worker", "damage"), [("worker", "missing"), ("worker", "crashing"), ("collective", "unloadable")]
)
def test_a_broken_worker_is_inconclusive(cluster, worker, damage):
    cluster.replace_program(f"{worker}-{cluster.device_kind}", DAMAGE[damage])

    assert "inconclusive" in run_both_kinds_of_job(cluster)


@pytest.mark.parametrize("damage", ["missing", "crashing"])
def test_a_broken_supervisor_harms_nobody(cluster, damage):
    cluster.replace_program("stage", DAMAGE[damage])

    assert "TFLOP/s" not in run_both_kinds_of_job(cluster)


def test_a_site_may_refuse_inconclusive_jobs_and_still_nothing_is_drained(cluster):
    cluster.configure('policy = { on_inconclusive = "fail"; on_fail = "stop"; };')
    cluster.replace_program(f"worker-{cluster.device_kind}", DAMAGE["crashing"])
    job = cluster.submit("--sanity-check=gemm")

    assert job.wait() in ("CANCELLED", "FAILED")
    assert job.runs == []
    assert cluster.drained() == {}
