"""What the job's owner measures is only an accusation: root repeats it before anything is done."""

import pytest

from job import SCRIPT_OUTPUT, Run


def test_root_acquits_what_it_cannot_reproduce(cluster):
    cluster.fault("n2", "wrong-allreduce", only="gate")
    job = cluster.submit("--sanity-check=gemm,allreduce", nodes=3)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-3]", restart=0)]
    assert "root repeated the checks" in job.output.partition(SCRIPT_OUTPUT)[0]
    assert cluster.drained() == {}


def test_root_acquits_a_node_that_was_slow_once(cluster):
    cluster.drop_gpu_floors()
    cluster.fault("n2", "slow-gemm", only="prolog")
    job = cluster.submit("--sanity-check=gemm", nodes=3)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-3]", restart=0)]
    assert "root repeated the checks" in job.output
    assert cluster.drained() == {}


@pytest.mark.parametrize(("drill", "symptom"), [("wrong-allreduce", "wrong result"), ("hang-allreduce", "hung")])
def test_a_failed_collective_stops_the_job_and_drains_nothing(cluster, drill, symptom):
    cluster.configure('limits = { collective_hang_timeout = "8s"; };')
    cluster.fault("n2", drill)
    job = cluster.submit("--sanity-check=allreduce", "--sanity-check-on-fail=stop", nodes=2)

    assert job.wait() == "FAILED"
    assert job.runs == []
    assert symptom in job.wait_for_output("sanity-check: the job was stopped")
    assert job.admin_comment.startswith("[sanity#0 stopped allreduce ")
    assert cluster.drained() == {}


def test_a_failed_collective_is_requeued_up_to_the_limit(cluster):
    cluster.fault("n2", "wrong-allreduce")
    job = cluster.submit("--sanity-check=allreduce", "--sanity-check-max-restarts=1", nodes=2)

    assert job.wait() == "FAILED"
    assert job.restarts == 1
    assert job.runs == []
    assert "[sanity#0 requeued allreduce " in job.admin_comment
    assert "[sanity#1 stopped allreduce " in job.admin_comment
    assert cluster.drained() == {}
