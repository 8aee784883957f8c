"""sanity-checkd under systemd, with a real kernel's log and a node that really dies, and verdicts in sacct."""

import pytest

from job import Run, wait_until

RESTART = "--sanity-check-watch=restart"
UNTIL_GO = '[ "$SLURM_RESTART_COUNT" ] || until [ -e go ]; do sleep 2; done'
FELL_OFF = "NVRM: Xid (PCI:0000:91:00): 79, pid=0, GPU has fallen off the bus. "


@pytest.fixture
def daemons(cluster):
    for node in cluster.nodes:
        cluster.on(node, "systemctl", "start", "sanity-checkd")
    for node in cluster.nodes:
        wait_until("the daemon", lambda node=node: ":331 " in cluster.on(node, "ss", "-ltn").stdout)
    yield
    for node in cluster.nodes:
        cluster.on(node, "systemctl", "stop", "sanity-checkd")


def admin_comment_in_sacct(cluster, job_id):
    command = ["sacct", "--noheader", "--parsable2", "--allocations", "--duplicates", f"--jobs={job_id}"]
    return wait_until(
        "sacct", lambda: cluster.run(*command, "--format=AdminComment").stdout, lambda seen: "verdict" in seen
    )


def test_an_out_of_memory_kill_is_the_programs_and_sacct_says_so(cluster):
    job = cluster.submit("--sanity-check=gemm", "--mem=300", body="srun python3 -c 'b\"x\" * 2**30'")

    job.wait()
    assert "the program failed: it ran out of memory on n1" in job.output
    assert "[sanity-verdict#0 program it ran out of memory on n1" in admin_comment_in_sacct(cluster, job.id)
    assert cluster.drained() == {}


def test_the_verdict_on_an_srun_reaches_sacct_after_the_job_has_ended(cluster, daemons):
    failing = 'echo $SLURM_JOB_ID; exit "$SLURM_PROCID"'
    job_id = cluster.run("srun", "--nodes=2", "--sanity-check=gemm", "sh", "-c", failing, status=1).stdout.split()[-1]

    assert "[sanity-verdict#0 program rank 1 of step" in admin_comment_in_sacct(cluster, job_id)


def test_an_xid_drains_its_node_while_the_job_runs_and_outlives_a_restart_of_the_daemon(cluster, daemons):
    job = cluster.submit("--sanity-check=gemm", nodes=2, body=UNTIL_GO)
    job.wait_for_start()
    cluster.on("n1", "systemctl", "restart", "sanity-checkd")
    # Whatever is written to /dev/kmsg is known not to be the kernel's own.
    cluster.on("n1", "sh", "-c", f"echo '{FELL_OFF}' >/dev/kmsg")
    cluster.log_to_kernel("n2", FELL_OFF)

    drained = wait_until("the drain", cluster.drained)
    assert list(drained) == ["n2"]
    assert drained["n2"].startswith("sanity: kernel-log Xid 79")
    assert drained["n2"].endswith(f"(job {job.id})")
    assert job.state == "RUNNING"
    (cluster.home / "go").touch()
    assert job.wait() == "COMPLETED"
    assert list(cluster.drained()) == ["n2"]
    # Its log would drain it again in every later test.
    cluster.boot("n2")


def test_a_job_whose_node_is_killed_starts_again_without_it(cluster, daemons):
    job = cluster.submit("--sanity-check=gemm", RESTART, nodes="2-3", body=UNTIL_GO)
    assert job.wait_for_start() == [Run("n[1-3]", restart=0)]
    cluster.kill("n2")
    try:
        assert job.wait() == "COMPLETED"
        assert job.runs[1:] == [Run("n[1,3]", restart=1)]
        assert cluster.drained() == {"n2": f"sanity: host stopped answering (job {job.id})"}
        assert "[sanity-verdict#0 node-failure n2 stopped answering]" in admin_comment_in_sacct(cluster, job.id)
    finally:
        cluster.boot("n2")
