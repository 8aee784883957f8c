"""A job that we requeue is back without Slurm's timer, keeps its place, and keeps its evidence.

That timer is longer than a test may wait here, so a job that starts again at all has not waited for it.
"""

import os
import signal

import pytest

import job as jobs
from job import HEAD_PRIORITY, Run, wait_until

UNTIL_GO = "until [ -e go ]; do sleep 0.1; done"
SAY_RESTARTS = 'echo "started $SANITY_CHECK_RESTART_COUNT times before [$SANITY_CHECK_RESTART_REASON]"'
DIE_ONCE = f'[ "$SANITY_CHECK_RESTART_COUNT" = 0 ] || exit 0; {UNTIL_GO}; echo Traceback >&2; exit 1'


@pytest.fixture(autouse=True)
def _less_patience_than_slurm(monkeypatch):
    monkeypatch.setattr(jobs, "CEILING_SECONDS", 100)


def occupy(cluster, node, until="go"):
    blocker = cluster.submit("--exclusive", f"--nodelist={node}", body=f"until [ -e {until} ]; do sleep 0.1; done")
    blocker.wait_for_start()


def wait_without_replacement(cluster, *options):
    """A job of n1 to n3 that has lost n2, while n4 is busy."""
    occupy(cluster, "n4")
    cluster.fault("n2", "wrong-gemm")
    job = cluster.submit("--exclusive", "--sanity-check=gemm", *options, nodes=3, body="sleep 300")
    job.wait_for_output("the job waits for 1 node to come free. It keeps its 2 healthy nodes for up to")
    return job


def wait_until_nothing_is_reserved(cluster):
    wait_until("the reservations to end", cluster.reservations, lambda found: not found)


def die_of_a_fault(cluster, job, node):
    job.wait_for_start()
    cluster.log_to_kernel(node, cluster.fatal_message)
    (cluster.home / "go").touch()


def test_with_no_replacement_it_keeps_its_nodes_and_gets_the_next(cluster):
    job = wait_without_replacement(cluster, "--nice=50")
    # Short enough for backfill, which would lend it the nodes of a job that is only first in the queue.
    later = cluster.submit("--exclusive", "--time=1")
    assert cluster.reservations() == {f"sanity-hold-{job.id}-1": "n[1-3]"}
    assert job.priority == HEAD_PRIORITY
    (cluster.home / "go").touch()

    assert job.wait_for_start() == [Run("n[1,3-4]", restart=1)]
    assert later.state == "PENDING"
    assert (job.priority < HEAD_PRIORITY, job.nice) == (True, 50)
    wait_until_nothing_is_reserved(cluster)
    assert job.state == "RUNNING"


def test_a_script_that_died_finds_its_output_and_its_true_count_and_no_later_job_gets_ahead(cluster):
    cluster.watch_kernel_logs("requeue_after_fault = true;")
    occupy(cluster, "n4", until="free")
    job = cluster.submit("--exclusive", "--error=errors", nodes=3, body=f"{SAY_RESTARTS}; {DIE_ONCE}")
    job.wait_for_start()
    later = cluster.submit("--exclusive", "--time=1", body="sleep 300")
    die_of_a_fault(cluster, job, "n2")
    wait_until("the requeue", lambda: job.restarts)
    (cluster.home / "free").touch()

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-3]", restart=0), Run("n[1,3-4]", restart=1)]
    assert "started 1 times before [while it ran, n2: kernel-log" in job.output
    assert "started 0 times before []" in cluster.read(f"slurm-{job.id}.out.try1")
    assert "Traceback" in cluster.read("errors.try1")
    assert f"the output of try 1 is in {cluster.home}/slurm-{job.id}.out.try1 and " in cluster.read("errors")
    assert (cluster.home / "errors.try1").stat().st_uid == (cluster.home / "errors").stat().st_uid != 0
    assert later.wait_for_start()


def test_a_job_that_can_never_fit_is_told_so_and_holds_nothing(cluster):
    cluster.fault("n2", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm", "--output=%x-%j.log", "--job-name=big", nodes=4, body=SAY_RESTARTS)
    told = "cannot start again as things are: it needs 4 nodes, and train has 3 in service"
    wait_until("the message", lambda: told in cluster.read(f"big-{job.id}.log"))
    assert cluster.reservations() == {}

    cluster.fault("n2", "none")
    cluster.resume("n2")
    assert job.wait() == "COMPLETED"
    assert "started 0 times before [n2: gemm" in cluster.read(f"big-{job.id}.log")
    assert not list(cluster.home.glob("*.try*"))


def test_a_prolog_that_slurm_skipped_costs_a_restart_and_no_node(cluster):
    prolog = cluster.keep_program("prolog")
    skip = '[ "$SLURMD_NODENAME $SLURM_JOB_RESTART_COUNT" = "n3 1" ] && exit 0'
    cluster.replace_program("prolog", f"{skip}; exec {prolog}")
    cluster.configure('policy = { default_checks = ["gemm"]; };')
    cluster.fault("n2", "wrong-gemm")
    job = cluster.submit(nodes=3)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1,3-4]", restart=2)]
    assert "try 2 was requeued: Slurm skipped the Prolog on n3" in job.output
    assert list(cluster.drained()) == ["n2"]


@pytest.mark.slow
def test_a_cancel_frees_the_held_nodes(cluster):
    job = wait_without_replacement(cluster)
    later = cluster.submit("--exclusive")
    cluster.run("scancel", job.id)

    assert later.wait() == "COMPLETED"
    assert cluster.reservations() == {}


@pytest.mark.slow
def test_the_nodes_are_held_no_longer_than_the_site_says(cluster):
    cluster.configure('policy = { hold_nodes_for = "12s"; };')
    job = wait_without_replacement(cluster)
    job.wait_for_output("has waited longer than the site keeps nodes")

    assert cluster.reservations() == {}
    (cluster.home / "go").touch()
    assert job.wait_for_start() == [Run("n[1,3-4]", restart=1)]


@pytest.mark.slow
@pytest.mark.parametrize("started", [False, True])
def test_a_crash_of_ours_leaves_nothing_reserved_and_does_not_harm_the_job(cluster, started):
    job = wait_without_replacement(cluster)
    (follower,) = wait_until(
        "the prologs to end",
        lambda: [pid for pid, line in cluster.programs().items() if "stage prolog" in line],
        lambda found: len(found) == 1,
    )
    os.kill(follower, signal.SIGKILL)
    if started:
        (cluster.home / "go").touch()
        job.wait_for_start()
    wait_until("Slurm to forget it", lambda: "sanity" not in cluster.run("scontrol", "show", "reservation").stdout)

    (cluster.home / "go").touch()
    assert job.wait_for_start() == [Run("n[1,3-4]", restart=1)]
    assert (job.state, job.priority < HEAD_PRIORITY) == ("RUNNING", True)


@pytest.mark.slow
def test_the_hold_outlasts_its_lease(cluster):
    job = wait_without_replacement(cluster)
    ends = set()
    show = ["sinfo", "--noheader", "--reservation"]
    wait_until("three renewals", lambda: ends.add(cluster.run(*show).stdout.split()[3]) or len(ends) > 3)

    assert cluster.reservations() == {f"sanity-hold-{job.id}-1": "n[1-3]"}


@pytest.mark.slow
def test_a_job_that_needs_two_replacements_gets_the_next_two(cluster):
    cluster.start(5)
    occupy(cluster, "n4", until="first")
    occupy(cluster, "n5", until="second")
    for node in ("n2", "n3"):
        cluster.fault(node, "wrong-gemm")
    job = cluster.submit("--exclusive", "--sanity-check=gemm", nodes=3, body="sleep 300")
    job.wait_for_output("the job waits for 2 nodes to come free")
    later = cluster.submit("--exclusive", "--time=1", body="sleep 300")
    (cluster.home / "first").touch()
    assert cluster.jobs[0].wait() == "COMPLETED"
    (cluster.home / "second").touch()

    assert job.wait_for_start() == [Run("n[1,4-5]", restart=1)]
    assert later.state == "PENDING"


@pytest.mark.slow
def test_a_job_in_the_sites_reservation_stays_in_it(cluster):
    cluster.start(5)
    user = cluster.run("id", "--user").stdout.strip()
    team = ["ReservationName=team", "Nodes=n[1-3,5]", "StartTime=now", "Duration=60", f"Users={user}"]
    cluster.run("scontrol", "create", *team, root=True)
    cluster.fault("n2", "wrong-gemm")
    options = ["--reservation=team", "--exclusive", "--time=5"]
    # Slurm would refuse the later job while the fence hides its node.
    with cluster.node_checks_held():
        job = cluster.submit(*options, "--sanity-check=gemm", nodes=3, body="echo in $SLURM_JOB_RESERVATION; sleep 300")
        job.wait_for_nodes()
        later = cluster.submit(*options, "--nodelist=n3")

    assert job.wait_for_start() == [Run("n[1,3,5]", restart=1)]
    job.wait_for_output("in team")
    assert later.state == "PENDING"
    assert list(cluster.reservations()) == ["team"]
    # Slurm held it while the fence hid its node.
    cluster.run("scancel", job.id)
    assert later.wait() == "COMPLETED"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["plain", "array", "heterogeneous", "expedite"])
@pytest.mark.parametrize("stage", ["prolog", "confirm", "epilog"])
def test_with_slurms_default_timers_it_is_back_before_a_later_job(cluster, stage, kind):
    if kind == "expedite" and cluster.slurm_release() < (25, 11):
        pytest.skip("--requeue=expedite came with Slurm 25.11")
    more = {"slurm.conf": "SlurmctldParameters=enable_expedited_requeue\n"} if kind == "expedite" else None
    cluster.start(5 if kind == "heterogeneous" else 4, more, default_timers=True)
    cluster.watch_kernel_logs("requeue_after_fault = true;")
    if stage != "epilog":
        cluster.fault("n2", "wrong-gemm" if stage == "prolog" else "wrong-allreduce")
    shape = {
        "plain": ["--nodes=3"],
        "array": ["--nodes=3", "--array=1"],
        "heterogeneous": ["--nodes=3", ":", "--nodes=1", "--exclusive", *cluster.gres],
        "expedite": ["--nodes=3", "--requeue=expedite"],
    }[kind]
    die = f'[ "$SANITY_CHECK_RESTART_COUNT" = 1 ] || {{ {UNTIL_GO}; exit 1; }}; ' if stage == "epilog" else ""
    job = cluster.submit("--exclusive", "--sanity-check=gemm,allreduce", *shape, body=f"{die}touch back; sleep 300")
    if stage == "epilog":
        die_of_a_fault(cluster, job, "n2")
    wait_until("the drain", cluster.drained)
    wait_until("the fence", cluster.reservations)
    later = cluster.submit("--exclusive", "--time=1", body="sleep 300")

    wait_until("the job to be back", (cluster.home / "back").exists)
    assert job.runs[-1].restart == 1
    assert later.state == "PENDING"
    assert list(cluster.drained()) == ["n2"]
    wait_until_nothing_is_reserved(cluster)


@pytest.mark.slow
def test_time_spent_suspended_does_not_count_against_the_timeout(cluster):
    options = ["--sanity-check=burn,allreduce", "--sanity-check-set=burn.seconds=4", "--sanity-check-timeout=20s"]
    job = cluster.submit(*options, nodes=2)
    cluster.wait_for_program("agent gate")
    cluster.run("scontrol", "suspend", job.id, root=True)
    cluster.run("sleep", "25")
    assert (job.state, job.runs) == ("SUSPENDED", [])
    cluster.run("scontrol", "resume", job.id, root=True)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-2]", restart=0)], job.output
    assert cluster.drained() == {}
