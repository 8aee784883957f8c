"""A faulty node is drained, alone, and its job finishes elsewhere."""

import pytest

from job import Run

SYMPTOMS = {
    "slow-gemm": "slow ",
    "wrong-gemm": "wrong result: ",
    "biased-gemm": "wrong result: ",
    "hang-gemm": "hung in ",
}
BATCH_NODE, OTHER_NODE = "n1", "n2"
NODES_WITHOUT = {BATCH_NODE: "n[2-4]", OTHER_NODE: "n[1,3-4]"}


@pytest.mark.parametrize(
    ("drill", "node"),
    [
        ("slow-gemm", BATCH_NODE),
        ("slow-gemm", OTHER_NODE),
        ("wrong-gemm", BATCH_NODE),
        ("wrong-gemm", OTHER_NODE),
        ("hang-gemm", BATCH_NODE),
        ("hang-gemm", OTHER_NODE),
        ("biased-gemm", OTHER_NODE),
    ],
)
def test_the_node_is_drained_and_the_job_finishes_elsewhere(cluster, drill, node):
    cluster.fault(node, drill)
    job = cluster.submit("--sanity-check=gemm", nodes=3)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run(NODES_WITHOUT[node], restart=1)]

    headline = f"gemm {cluster.device} {SYMPTOMS[drill]}"
    drained = cluster.drained()
    assert list(drained) == [node]
    assert drained[node].startswith(f"sanity: {headline}")
    assert drained[node].endswith(f"(drill, job {job.id})")
    assert job.admin_comment.startswith(f"[sanity#0 requeued {node}: {headline}")

    earlier_try = job.output.partition("sanity-check: try 1 ")[2]
    assert node in earlier_try
    assert headline in earlier_try
    assert "sanity-check: passed in " in earlier_try


def test_two_nodes_that_fail_at_once_are_both_drained(cluster):
    cluster.fault("n1", "wrong-gemm")
    cluster.fault("n2", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm", nodes=2)

    assert job.wait() == "COMPLETED"
    assert [run.nodes for run in job.runs] == ["n[3-4]"]
    assert sorted(cluster.drained()) == ["n1", "n2"]
    assert job.admin_comment.count("[sanity#0 ") == 1


def test_a_slow_node_with_one_peer_and_no_floor_only_warns(cluster):
    cluster.drop_gpu_floors()
    cluster.fault("n2", "slow-gemm")
    job = cluster.submit("--sanity-check=gemm", nodes=2)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-2]", restart=0)]
    assert "only peer" in job.output
    assert cluster.drained() == {}


def test_a_node_that_was_resumed_after_another_drain_can_be_drained(cluster):
    # Slurm 24.11 goes on showing this reason.
    cluster.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=new fans", root=True)
    cluster.resume("n1")
    cluster.fault("n1", "wrong-gemm")

    assert cluster.submit("--sanity-check=gemm", "--nodelist=n1").wait() == "CANCELLED"
    assert cluster.drained()["n1"].startswith("sanity: gemm ")
