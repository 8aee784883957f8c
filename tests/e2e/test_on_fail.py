"""What becomes of a job whose node fails. tests/engine/job_test.cpp has every policy, on a fake Slurm."""

import pytest

from job import Run

STOPPED = "sanity-check: the job was stopped"


@pytest.mark.parametrize(("drill", "state"), [("wrong-gemm", "CANCELLED"), ("slow-gemm", "FAILED")])
def test_stop_ends_the_job_for_good(cluster, drill, state):
    cluster.drop_gpu_floors()
    cluster.fault("n2", drill)
    job = cluster.submit("--sanity-check=gemm", "--sanity-check-on-fail=stop", nodes=3)

    assert job.wait() == state
    assert "n2" in job.wait_for_output(STOPPED)
    assert job.admin_comment.startswith("[sanity#0 stopped n2: gemm ")
    assert list(cluster.drained()) == ["n2"]

    # A late prolog could still revive the job. None is left once its nodes have served another.
    assert cluster.submit("--exclusive", nodes=3).wait() == "COMPLETED"
    assert (job.state, job.restarts, job.runs) == (state, 0, [])


def test_warn_runs_the_job_and_still_drains_the_node(cluster):
    cluster.fault("n2", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm", "--sanity-check-on-fail=warn", nodes=2)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-2]", restart=0)]
    assert "wrong result" in job.output
    assert list(cluster.drained()) == ["n2"]


@pytest.mark.parametrize("obstacle", ["--no-requeue", "--nodelist=n1"])
def test_a_job_that_cannot_start_elsewhere_is_stopped_and_told_why(cluster, obstacle):
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm", obstacle)

    assert job.wait() == "CANCELLED"
    assert (job.restarts, job.runs) == (0, [])
    assert obstacle.partition("=")[0] in job.wait_for_output(STOPPED)
    assert list(cluster.drained()) == ["n1"]
