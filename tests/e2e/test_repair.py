"""Repair on a cluster that is full or reserved."""

import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from job import wait_until
from programs import execute

NEEDS_A_PARTNER = "sanity: allreduce hung in round 2 (job 1)"
NEEDS_NONE = "sanity: gemm cpu hung in product 3 (job 1)"
BURN_ONLY = ("--duration=1s", "--output=c.json", "--skip=network,storage")


def admin(cluster, *command, status=0):
    return cluster.run("env", "SUDO_USER=operator", "sanity-check", *command, root=True, status=status)


def drain(cluster, nodes, reason):
    cluster.run("scontrol", "update", f"NodeName={nodes}", "State=DRAIN", f"Reason={reason}", root=True)


def reserve(cluster, name, nodes, *more):
    cluster.altered = True
    words = (f"ReservationName={name}", f"Nodes={nodes}", "StartTime=now", "Duration=600", *more)
    cluster.run("scontrol", "create", "reservation", *words, root=True)


def user_of(cluster):
    return (cluster.folder / "user").read_text().strip()


def holds(cluster):
    return [nodes for name, nodes in cluster.reservations().items() if name.startswith("sanity-")]


def running_on(cluster):
    return sorted(cluster.run("squeue", "--noheader", "--states=running", "--format=%N").stdout.split())


def fill(cluster, nodes):
    """One job on each node, which ends when the file end-NODE appears, and more that wait for ever in its place."""
    body = "until rm end-$SLURMD_NODENAME 2>/dev/null; do sleep 0.2; done"
    cluster.run("sbatch", "--array=1-20", "--exclusive", "--time=60", "--output=/dev/null", f"--wrap={body}")
    wait_until("a full cluster", lambda: running_on(cluster) == nodes)


def incidents(cluster, node, kind):
    files = wait_until(f"{node} {kind}", lambda: sorted(cluster.folder.glob(f"shared/nodes/{node}/*.{kind}.*json")))
    return [json.loads(file.read_text()) for file in files]


def oldest_process(pattern):
    return int(execute("pgrep", "--oldest", "--full", pattern).stdout)


def test_wait_gets_a_partner_from_a_queue_that_never_empties(cluster):
    drain(cluster, "n1", f"INC42: {NEEDS_A_PARTNER}")
    drain(cluster, "n2", f"{NEEDS_NONE} (ticket 43)")
    fill(cluster, ["n3", "n4"])
    assert "Use --wait" in admin(cluster, "resume", "n1", status=3).stdout
    cluster.fault("n2", "wrong-gemm")

    with ThreadPoolExecutor() as pool:
        command = ("resume", "--wait=200s", "n1", "n2", "--note", "new\ncable", "--json")
        resuming = pool.submit(admin, cluster, *command, status=1)
        wait_until("the node that needs no partner", lambda: cluster.drained()["n2"].endswith("then a wrong result"))
        (partner,) = holds(cluster)
        assert partner in running_on(cluster) == ["n3", "n4"]
        (cluster.home / f"end-{partner}").touch()
        answers = json.loads(resuming.result().stdout)["nodes"]

    assert [(answer["node"], answer["resumed"]) for answer in answers] == [("n1", True), ("n2", False)]
    assert "gave a wrong result" in admin(cluster, "resume", "n2", status=3).stdout
    assert holds(cluster) == []
    (resumed,) = incidents(cluster, "n1", "resumed")
    assert (resumed["by"], resumed["comment"]) == ("operator", "new cable; INC42")


@pytest.mark.parametrize("how", [pytest.param("SIGINT", marks=pytest.mark.slow), "SIGKILL"])
def test_a_wait_that_is_ended_leaves_nothing_behind(cluster, how):
    drain(cluster, "n1", NEEDS_A_PARTNER)
    fill(cluster, ["n2", "n3", "n4"])
    with ThreadPoolExecutor() as pool:
        resuming = pool.submit(admin, cluster, "resume", "n1", "--wait=201s", status=None if how == "SIGKILL" else 3)
        assert len(wait_until("the hold", lambda: holds(cluster))) == 1
        os.kill(oldest_process("^sanity-check resume n1 --wait=201s"), signal.Signals[how])
        resuming.result()
    # Its lease would outlast this wait.
    wait_until("the hold to go", lambda: not holds(cluster))
    assert list(cluster.drained()) == ["n1"]


@pytest.mark.slow
def test_a_wait_runs_out(cluster):
    drain(cluster, "n1", NEEDS_A_PARTNER)
    fill(cluster, ["n2", "n3", "n4"])
    ran = admin(cluster, "resume", "n1", "--wait", "2s", status=3)
    assert "n1: waiting: its partners are to be n" in ran.stderr
    assert "The wait has run out" in ran.stdout
    assert "did not start" in admin(cluster, "certify", "n2", "--wait=2s", *BURN_ONLY, status=3).stderr
    assert "The wait has run out" in admin(cluster, "certify", "n[1-2]", "--wait=2s", *BURN_ONLY, status=3).stderr
    assert holds(cluster) == []


@pytest.mark.slow
def test_a_wait_outlasts_the_controller_and_a_new_ticket_and_spares_a_reservation_to_come(cluster):
    drain(cluster, "n1", NEEDS_A_PARTNER)
    fill(cluster, ["n2", "n3", "n4"])
    soon = ("Nodes=n[2-3]", "StartTime=now+300", "Duration=60", "Flags=IGNORE_JOBS", f"Users={user_of(cluster)}")
    cluster.run("scontrol", "create", "reservation", *soon, root=True)
    with ThreadPoolExecutor() as pool:
        resuming = pool.submit(admin, cluster, "resume", "n1", "--wait=200s")
        assert wait_until("the hold", lambda: holds(cluster)) == ["n4"]
        cluster.stop_controller()
        cluster.start_controller()
        cluster.run("scontrol", "update", "NodeName=n1", f"Reason=[OPS-7] {NEEDS_A_PARTNER}", root=True)
        (cluster.home / "end-n4").touch()
        assert "n1: resumed" in resuming.result().stdout
    assert "OPS-7" in cluster.run("sanity-check", "history", "n1", status=None).stdout


@pytest.mark.slow
def test_nodes_are_tested_at_once_and_an_interruption_ends_all_of_the_tests(cluster):
    cluster.configure('limits = { hang_timeout = "100s"; };')
    for node in ("n1", "n2"):
        cluster.fault(node, "hang-gemm")
    with ThreadPoolExecutor() as pool:
        testing = pool.submit(admin, cluster, "retest", "n1", "n2", "--wait=202s", status=3)
        wait_until("two agents", lambda: sum("agent retest" in line for line in cluster.programs().values()) >= 4)
        assert holds(cluster) == ["n[1-2]"]
        assert "kept for another test" in admin(cluster, "retest", "n1", status=3).stdout
        os.kill(oldest_process("^sanity-check retest n1 n2 --wait=202s"), signal.SIGTERM)
        assert testing.result().stdout.count("not tested: the command was interrupted") == 2
    assert holds(cluster) == []
    cluster.wait_until_no_program_runs()


@pytest.mark.slow
def test_a_long_script_runs_on_the_node_alone_and_the_sweep_keeps_off(cluster):
    script = f"hostname >>{cluster.home}/ran; until [ -e {cluster.home}/go ]; do sleep 0.2; done"
    cluster.configure(
        f'host = {{ scripts = ( {{ name = "diag"; command = ["/bin/sh", "-c", "{script}"]; timeout = "30m"; '
        'stages = ["resume"]; } ); }; sweep = { resume = true; checks = ["gemm"]; };'
    )
    drain(cluster, "n1", NEEDS_A_PARTNER)
    with ThreadPoolExecutor() as pool:
        resuming = pool.submit(admin, cluster, "resume", "n1")
        wait_until("the script", lambda: cluster.read("ran"))
        cluster.fault("n2", "wrong-gemm", only="sweep")
        for node in ("n1", "n2"):
            cluster.sweep(node)

        def end_of_hold():
            return re.search(r"EndTime=\S+", cluster.run("scontrol", "show", "reservation").stdout)[0]

        first = end_of_hold()
        wait_until("the hold to be renewed", lambda: end_of_hold() > first)
        assert holds(cluster) == ["n[2-3]"]
        (cluster.home / "go").touch()
        assert "n1: resumed" in resuming.result().stdout
    assert cluster.read("ran") == "n1\n"
    assert cluster.drained() == {}


@pytest.mark.slow
@pytest.mark.parametrize("accounting", [False, True])
def test_a_reservations_owner_keeps_its_nodes_unless_it_is_named(cluster, accounting):
    if accounting:
        cluster.start(accounting=True)
    drain(cluster, "n1", NEEDS_A_PARTNER)
    reserve(cluster, "physics", "n[1-4]", f"Users={user_of(cluster)}")
    before = cluster.run("scontrol", "show", "reservation").stdout
    whole = cluster.submit("--reservation=physics", nodes=4)

    assert "others are reserved in physics" in admin(cluster, "resume", "n1", status=3).stdout
    assert "the reservation physics has n2" in admin(cluster, "certify", "n[1-2]", *BURN_ONLY, status=3).stderr
    assert "it has physics" in admin(cluster, "resume", "n1", "--reservation=fysics", status=2).stderr
    admin(cluster, "certify", "n[1-2]", "--reservation=physics", *BURN_ONLY)
    assert "n1: resumed" in admin(cluster, "resume", "n1", "--reservation=physics").stdout

    assert whole.wait() == "COMPLETED"
    assert cluster.run("scontrol", "show", "reservation").stdout == before
    cluster.run("sanity-check", "certify", "n2", "--reservation=physics", *BURN_ONLY[::2], "--output=own.json")


@pytest.mark.slow
def test_certify_takes_drained_nodes_under_maintenance_and_its_drain_enters_history(cluster):
    reserve(cluster, "repairs", "n[1-3]", "Users=root", "Flags=MAINT")
    drain(cluster, "n1", NEEDS_NONE)
    cluster.configure('drills = ( { node = "n1"; fault = "wrong-gemm"; }, { node = "n2"; fault = "wrong-gemm"; } );')
    options = ("--duration=1s", "--skip=storage", "--drain", "--json")
    certificate = json.loads(admin(cluster, "certify", "n[1-2]", "n3", "n4", *options, status=1).stdout)

    assert [node["grades"]["compute"] == "F" for node in certificate["nodes"]] == [True, True, False, False]
    assert [node["lost"] for node in certificate["nodes"]] == [None] * 4
    assert cluster.drained()["n1"] == f"{NEEDS_NONE}; then a wrong result"
    assert cluster.drained()["n2"].endswith("certify)")
    incidents(cluster, "n2", "drained")
    listed = json.loads(cluster.run("sanity-check", "nodes", "--json", status=None).stdout)["drained"]
    assert "wrong result" in next(node for node in listed if node["node"] == "n2")["evidence"]["reason"]
    assert holds(cluster) == []


@pytest.mark.slow
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_a_certification_outside_a_job_waits_for_its_nodes_and_leaves_nothing_behind(cluster, how):
    drain(cluster, "n1", "burn-in")
    fill(cluster, ["n2", "n3", "n4"])
    with ThreadPoolExecutor() as pool:
        options = ("n[1-2]", "--wait", "--duration=300s", "--output=c.json")
        running = pool.submit(admin, cluster, "certify", *options, status=None)
        wait_until("the hold", lambda: holds(cluster) == ["n2"])
        (cluster.home / "end-n2").touch()
        cluster.wait_for_program("/collective-")
        assert running_on(cluster) == ["n3", "n4"]
        os.kill(oldest_process(f"^{cluster.folder}/libexec/sanity-check/certify n"), signal.Signals[how])
        running.result()
    wait_until("the queue to get n2", lambda: running_on(cluster) == ["n2", "n3", "n4"])
    cluster.wait_until_no_program_runs()
    assert cluster.drained() == {"n1": "burn-in"}


@pytest.mark.slow
def test_where_the_site_observes_certify_enters_what_it_would_have_drained(cluster):
    cluster.configure('policy = { mode = "observe"; }; drills = ( { node = "n2"; fault = "wrong-gemm"; } );')
    assert "only observe" in admin(cluster, "certify", "n[1-2]", "--drain", *BURN_ONLY, status=1).stderr
    assert cluster.drained() == {}
    assert "wrong result" in incidents(cluster, "n2", "observed")[0]["reason"]


@pytest.mark.slow
def test_a_ticket_does_not_make_an_old_drain_count_against_the_brake_again(cluster):
    cluster.configure('policy = { brake = { max_nodes = 1; max_percent = 100; }; }; sweep = { checks = ["gemm"]; };')
    for node in ("n1", "n2"):
        cluster.fault(node, "wrong-gemm")
    cluster.sweep("n1")
    reason = cluster.drained()["n1"]

    def recent():
        return json.loads(admin(cluster, "brake", "--json").stdout)["drained_in_window"]

    wait_until("an empty window", lambda: admin(cluster, "brake", "off") and recent() == 0)
    cluster.run("scontrol", "update", "NodeName=n1", f"Reason=INC42 {reason}", root=True)
    assert recent() == 0
    cluster.sweep("n2")
    assert sorted(cluster.drained()) == ["n1", "n2"]
