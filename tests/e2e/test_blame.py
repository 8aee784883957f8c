"""A collective that fails or is slow is traced to its node, and no other is drained."""

import pytest

from job import Run

SHORT_PATIENCE = 'limits = { collective_hang_timeout = "5s"; pair_hang_timeout = "5s"; };'


def assert_drained_and_finished(cluster, job, symptom, *bad):
    assert job.wait() == "COMPLETED"
    drained = cluster.drained()
    assert sorted(drained) == sorted(bad)
    for reason in drained.values():
        assert reason.startswith(f"sanity: {symptom}")
    assert [run.restart for run in job.runs] == [1]


def submit_on(cluster, count, checks="allreduce"):
    """Starts on `count` nodes if it can, and on fewer once some are drained."""
    return cluster.submit(f"--sanity-check={checks}", nodes=f"2-{count}")


@pytest.mark.parametrize(
    ("fault", "node", "symptom"),
    [
        pytest.param("slow-link", "n1", "allreduce slow ", marks=pytest.mark.quiet),
        pytest.param("slow-link", "n4", "allreduce slow ", marks=pytest.mark.quiet),
        ("cut-link", "n3", "allreduce hung "),
        ("wrong-allreduce", "n2", "allreduce wrong result"),
    ],
)
def test_one_bad_node_of_four(cluster, fault, node, symptom):
    cluster.fault(node, fault)
    if fault == "cut-link":
        cluster.configure(SHORT_PATIENCE)
    assert_drained_and_finished(cluster, submit_on(cluster, 4), symptom, node)


@pytest.mark.quiet
def test_one_slow_node_of_three(cluster):
    cluster.fault("n1", "slow-link")
    assert_drained_and_finished(cluster, submit_on(cluster, 3), "allreduce slow ", "n1")


@pytest.mark.quiet
def test_one_slow_rail_of_two_is_named(cluster):
    cluster.fault("n2", "slow-link", only="data1")
    assert_drained_and_finished(cluster, submit_on(cluster, 4, "rails"), "rails data1 slow ", "n2")


@pytest.mark.quiet
def test_every_collective_passes_on_healthy_nodes(cluster):
    checks = ["connectivity", "allreduce", "allgather", "alltoall", "multi-allreduce", "rails"]
    job = cluster.submit(f"--sanity-check={','.join(checks)}", nodes=3)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-3]", restart=0)]
    report = job.wait_for_report(lambda seen: seen["state"] == "passed")
    assert {f["check"] for f in report["tries"][0]["findings"] if f["verdict"] == "pass"} >= set(checks)


def test_two_nodes_cannot_blame_each_other_and_the_job_avoids_both(cluster):
    cluster.fault("n2", "wrong-allreduce")
    job = cluster.submit("--sanity-check=allreduce", nodes=2)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[3-4]", restart=1)]
    assert "allreduce undecided: n1 with n2: wrong result" in job.admin_comment
    assert cluster.drained() == {}


@pytest.mark.quiet
def test_all_links_slow_drains_none_and_holds_the_job(cluster):
    floor = 0.3 if cluster.gres else 0.06
    cluster.configure(f'network = {{ floors = ( {{ check = "allreduce"; gb_per_s = {floor}; }} ); }};')
    for node in cluster.nodes:
        cluster.fault(node, "slow-link")
    job = cluster.submit("--sanity-check=allreduce", nodes=4)

    job.wait_until_held()
    assert job.runs == []
    assert "[sanity#0 requeued allreduce fabric: every pair fails" in job.admin_comment
    assert "[sanity#1 held allreduce fabric: " in job.admin_comment
    assert f"scontrol release {job.id}" in job.output
    assert cluster.drained() == {}


def test_a_rank_that_dies_ends_in_a_verdict_and_leaves_nothing_behind(cluster):
    cluster.fault("n2", "dead-rank")
    job = cluster.submit("--sanity-check=allreduce", nodes=3)

    assert job.wait() == "COMPLETED"
    assert "could not be proved healthy" in job.output
    assert cluster.drained() == {}
    cluster.wait_until_no_program_runs()


def test_a_node_that_never_joins_ends_in_a_verdict(cluster):
    stage = cluster.keep_program("stage")
    cluster.configure('limits = { collective_hang_timeout = "3s"; pair_hang_timeout = "2s"; };')
    cluster.replace_program("stage", f'[ "$1 $(hostname)" = "agent n2" ] && exec sleep 300\nexec {stage} "$@"')
    job = cluster.submit("--sanity-check=allreduce", nodes=2)

    assert job.wait() == "COMPLETED"
    assert "the node did not answer" in job.output
    assert cluster.drained() == {}
    cluster.wait_until_no_program_runs()


@pytest.mark.quiet
def test_two_bad_nodes_of_eight(cluster):
    cluster.start(8)
    cluster.fault("n2", "slow-link")
    cluster.fault("n7", "cut-link")
    cluster.configure(SHORT_PATIENCE)
    assert_drained_and_finished(cluster, submit_on(cluster, 8), "allreduce ", "n2", "n7")


@pytest.mark.quiet
def test_a_switch_is_named_when_all_its_nodes_fail(cluster):
    switches = "SwitchName=s1 Nodes=n[1-2]\nSwitchName=s2 Nodes=n[3-4]\nSwitchName=top Switches=s[1-2]\n"
    cluster.start(4, {"slurm.conf": "TopologyPlugin=topology/tree\n", "topology.conf": switches})
    cluster.fault("n3", "slow-link")
    cluster.fault("n4", "slow-link")
    job = cluster.submit("--sanity-check=allreduce", "--sanity-check-on-fail=stop", nodes=4)

    assert job.wait() == "FAILED"
    assert "allreduce fabric: switch s2: slow" in job.admin_comment
    assert cluster.drained() == {}
