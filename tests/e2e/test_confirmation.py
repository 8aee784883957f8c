"""What the job's owner measures is only an accusation: root repeats it before anything is done."""

from job import SCRIPT_OUTPUT, Run


def test_root_acquits_what_it_cannot_reproduce(cluster):
    cluster.fault("n2", "wrong-allreduce", only="gate")
    job = cluster.submit("--sanity-check=gemm,allreduce", nodes=3)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-3]", restart=0)]
    assert "checked the nodes again" in job.output.partition(SCRIPT_OUTPUT)[0]
    assert cluster.drained() == {}


def test_root_acquits_a_node_that_was_slow_once(cluster):
    cluster.drop_gpu_floors()
    cluster.fault("n2", "slow-gemm", only="prolog")
    job = cluster.submit("--sanity-check=gemm", nodes=3)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-3]", restart=0)]
    assert "checked the nodes again" in job.output
    assert cluster.drained() == {}
