"""What a site hears from a live cluster. test_notify.py has the notifier alone."""

import json

import pytest

from job import wait_until

pytestmark = pytest.mark.slow


def listen(cluster, more=""):
    cluster.configure(f'notify = {{ command = ["/bin/sh", "-c", "cat >>{cluster.home}/told"]; }}; {more}')


def told(cluster, count):
    lines = wait_until("a message", lambda: cluster.read("told").splitlines(), lambda lines: len(lines) >= count)
    return [json.loads(line) for line in lines]


def test_a_drill_that_many_jobs_meet_is_told_once_and_so_are_the_brake_and_the_resume(cluster):
    listen(cluster)
    cluster.run("sanity-check", "brake", "on", root=True)
    told(cluster, 1)
    cluster.fault("n1", "wrong-gemm")
    for _ in range(3):
        assert cluster.submit("--sanity-check=gemm", "--nodelist=n1").wait() == "COMPLETED"
    cluster.wait_until_no_program_runs()
    cluster.run("sanity-check", "brake", "off", root=True)
    told(cluster, 3)
    assert cluster.submit("--sanity-check=gemm", "--nodelist=n1").wait() == "CANCELLED"
    told(cluster, 4)
    cluster.fault("n1", "none")
    cluster.wait_until_unused("n1")
    cluster.run("sanity-check", "resume", "n1", "--repaired", root=True)

    assert [(message["events"], message["drill"], bool(message["by"])) for message in told(cluster, 5)] == [
        (["brake-on"], False, True),
        (["failed"], True, False),
        (["brake-off"], False, True),
        (["failed", "drained"], True, False),
        (["resumed", "repaired"], True, True),
    ]


@pytest.mark.parametrize("drill", ["wrong-allreduce", "hang-allreduce"])
def test_a_drill_in_a_collective_is_told_once_as_a_drill(cluster, drill):
    listen(
        cluster,
        'policy = { mode = "observe"; }; limits = { collective_hang_timeout = "10s"; pair_hang_timeout = "5s"; };',
    )
    cluster.fault("n3", drill)
    for nodes, count in (("n[1-4]", 4), ("n[2-4]", 3)):
        assert cluster.submit("--sanity-check=allreduce", f"--nodelist={nodes}", nodes=count).wait() == "COMPLETED"
        told(cluster, 1)
    cluster.wait_until_no_program_runs()

    assert [(message["nodes"], message["drill"]) for message in told(cluster, 1)] == [(["n3"], True)]


def test_a_plain_resume_is_told(cluster):
    listen(cluster)
    cluster.fault("n1", "wrong-gemm")
    assert cluster.submit("--sanity-check=gemm", "--nodelist=n1").wait() == "CANCELLED"
    told(cluster, 1)
    cluster.fault("n1", "none")
    cluster.wait_until_unused("n1")
    cluster.resume("n1")
    cluster.sweep("n1")

    resume = told(cluster, 2)[1]
    assert (resume["events"], resume["by"], resume["drill"]) == (["resumed"], "scontrol", True)
