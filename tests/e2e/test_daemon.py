"""sanity-checkd: drains in the middle of a job, nodes that fall silent, root's tests without srun, and the sweep."""

import json
import os

import pytest

from failures import CHECKS, FELL_OFF, GPU, NULL_POINTER, make_up_nodes, slurm_through, verdict_of
from job import Run, wait_until
from made_up_node import PORT
from programs import execute

UNTIL_GO = '[ "$SLURM_RESTART_COUNT" ] || until [ -e go ]; do sleep 0.1; done'
RESTART = "--sanity-check-watch=restart"


def notify_into(cluster, name):
    return f'notify = {{ command = ["/bin/sh", "-c", "cat >/dev/null; echo >>{cluster.home}/{name}"]; }};'


def wait_for_look(cluster, node):
    """Until the daemon has dealt with all that is in the node's kernel log."""
    count = len((cluster.sysroot(node) / "dev/kmsg").read_text().splitlines())
    memory = cluster.folder / f"nodes/{node}/state/watch/kernel-log.json"

    def read_so_far():
        readings = json.loads(memory.read_text())["readings"] if memory.exists() else []
        return max((reading["numbers"].get("next", 0) for reading in readings), default=-1)

    wait_until(
        "the look", lambda: read_so_far() == count and not any(" look " in line for line in cluster.programs().values())
    )


@pytest.fixture
def made_up(cluster):
    if cluster.gres:
        pytest.skip("made-up GPUs need a cluster that has no real one")


def test_a_fatal_event_drains_in_mid_job_once_and_restarts_only_the_job_that_asked_and_met_it(cluster, made_up):
    make_up_nodes(cluster)
    cluster.start_daemons()
    struck = cluster.submit("--gres=gpu:1", RESTART, body=UNTIL_GO)
    struck.wait_for_start()
    beside = cluster.submit("--gres=gpu:1", RESTART, body=UNTIL_GO)
    unwatched = cluster.submit("--gres=gpu:1", "--nodelist=n3", body=UNTIL_GO)
    assert beside.wait_for_start() == [Run("n1", 0)]
    unwatched.wait_for_start()
    cluster.log_to_kernel("n1", FELL_OFF)
    # No event is lost while the daemon is away.
    cluster.stop_daemons("n3")
    cluster.log_to_kernel("n3", FELL_OFF)
    cluster.start_daemons("n3")

    unwatched.wait_for_output(f"while the job runs, the hardware failed: n3: kernel-log gpu{GPU} Xid 79")
    assert struck.wait() == "COMPLETED"
    assert struck.runs == [Run("n1", 0), Run("n2", 1)]
    assert list(cluster.drained()) == ["n1", "n3"]
    assert (beside.state, unwatched.state) == ("RUNNING", "RUNNING")
    assert "sanity-check" not in beside.output

    # Nor is it acted on again, after a resume and a restart. A new one is.
    cluster.resume("n3")
    cluster.log_to_kernel("n3", "a routine message")
    cluster.start_daemons("n3")
    wait_for_look(cluster, "n3")
    assert list(cluster.drained()) == ["n1"]
    assert unwatched.output.count("while the job runs") == 1
    cluster.log_to_kernel("n3", FELL_OFF)
    wait_until("the second drain", lambda: "n3" in cluster.drained())
    (cluster.home / "go").touch()
    assert (beside.wait(), unwatched.wait()) == ("COMPLETED", "COMPLETED")


def test_roots_tests_and_doctor_go_through_the_daemons_where_srun_cannot_start(cluster):
    cluster.configure(slurm_through(cluster, 'case "$*" in *--no-allocate*) echo "srun: error: no" >&2; exit 1;; esac'))
    cluster.start_daemons()
    cluster.fault("n2", "wrong-allreduce")
    job = cluster.submit(CHECKS, "--sanity-check-on-fail=stop", nodes=3)

    assert job.wait() == "FAILED"
    assert list(cluster.drained()) == ["n2"]
    cluster.fault("n2", "none")
    cluster.wait_until_unused("n2")
    doctor = cluster.run("sanity-check", "doctor", "--nodes", "--json", root=True, status=None)
    assert json.loads(doctor.stdout)["nodes_compared"] == 4
    assert "sanity-checkd does not answer" not in doctor.stdout
    assert "n2: resumed" in cluster.run("sanity-check", "resume", "--repaired", "n2", root=True).stdout

    # MUNGE says who calls.
    launch = [cluster.folder / "libexec/sanity-check/launch", "n1"]
    cluster.run(*launch, root=True)
    assert "does not answer on n1" in cluster.run(*launch, status=2).stderr


@pytest.mark.slow
def test_doctor_names_a_daemon_that_is_missing_or_out_of_reach(cluster):
    cluster.altered = True
    cluster.start_daemons("n1", "n2", "n3")
    rule = "add table inet wall; add chain inet wall in { type filter hook input priority 0; }; "
    execute(*cluster.enter("n2"), "nft", rule + "add rule inet wall in iifname mgmt0 tcp dport 331 drop")
    said = " ".join(cluster.run("sanity-check", "doctor", "--nodes", root=True, status=None).stdout.split())

    assert "n4: not running, against running" in said
    assert "n1: sanity-checkd does not answer on n2" in said


@pytest.mark.slow
def test_a_key_file_stands_in_for_munge(cluster):
    key = cluster.folder / "shared/key"
    key.touch(mode=0o600)
    key.write_bytes(os.urandom(64))
    cluster.configure(f'daemon = {{ key_file = "{key}"; }};')
    cluster.start_daemons()
    launch = [cluster.folder / "libexec/sanity-check/launch", "n[1-4]"]

    cluster.run(*launch, root=True)
    key.write_bytes(os.urandom(64))
    assert "does not answer on n[1-4]" in cluster.run(*launch, root=True, status=2).stderr


@pytest.mark.slow
def test_a_daemon_that_is_killed_in_the_middle_of_a_confirmation_changes_nothing(cluster):
    # Less than it takes to miss a daemon.
    cluster.configure('limits = { collective_hang_timeout = "6s"; };')
    cluster.start_daemons()
    cluster.fault("n2", "wrong-allreduce", only="gate")
    job = cluster.submit(CHECKS, nodes=3)
    cluster.wait_for_program("agent confirm")
    cluster.stop_daemons("n3")

    assert job.wait() == "COMPLETED"
    assert "The failure did not come back" in job.output
    assert (job.restarts, cluster.drained()) == (0, {})


@pytest.mark.slow
def test_a_dead_daemon_is_not_a_dead_node_and_costs_no_call_to_slurm(cluster):
    calls = cluster.home / "calls"
    cluster.configure(slurm_through(cluster, f'echo "$0 $*" >>{calls}'))
    stage = cluster.keep_program("stage")
    cluster.replace_program("stage", f'{stage} "$@"; status=$?; echo "$*" >>{cluster.home}/stages; exit $status')
    (cluster.home / "stages").touch(mode=0o666)
    (cluster.home / "stages").chmod(0o666)
    cluster.start_daemons()
    job = cluster.submit(RESTART, nodes=3, body=UNTIL_GO)
    job.wait_for_start()
    [watch_began] = wait_until("the watch to ask for the job's nodes", lambda: cluster.read("calls")).splitlines()
    cluster.stop_daemons("n2")

    wait_until("the inquiry", lambda: f"silent {job.id} n2" in cluster.read("stages"))
    assert cluster.read("calls").splitlines() == [watch_began]
    cluster.start_daemons()
    (cluster.home / "go").touch()
    assert job.wait() == "COMPLETED"
    assert (job.restarts, cluster.drained()) == (0, {})


@pytest.mark.slow
@pytest.mark.parametrize(("dead", "options"), [("n1", []), ("n2", []), ("n2", ["--no-kill"])])
def test_a_job_that_asked_starts_again_without_a_node_that_has_died(cluster, dead, options):
    cluster.start_daemons()
    body = 'if [ "$SLURM_RESTART_COUNT" ]; then srun --gres=gpu:1 true; else srun sleep 300; fi'
    job = cluster.submit(RESTART, "--gres=gpu:1", *options, nodes=3, body=body)
    job.wait_for_start()
    cluster.fault(dead, "power-cut")

    assert job.wait() == "COMPLETED"
    assert "gpu:1" not in cluster.run("sinfo", "--noheader", "--Node", "--Format=GresUsed").stdout
    assert job.runs[1] == Run("n[2-4]" if dead == "n1" else "n[1,3-4]", restart=1)
    assert cluster.drained() == {dead: f"sanity: host stopped answering (job {job.id})"}
    assert verdict_of(job)["cause"] == "node-failure"
    cluster.fault(dead, "none")
    cluster.wait_until_unused(dead)
    cluster.run("sanity-check", "resume", dead, root=True)
    assert cluster.submit(f"--nodelist={dead}").wait() == "COMPLETED"


@pytest.mark.slow
@pytest.mark.parametrize("node", ["n1", "n2"])
def test_a_node_that_is_back_before_anyone_missed_it_tells_of_its_crash_itself(cluster, node):
    cluster.watch_kernel_logs()
    cluster.start_daemons(node)
    job = cluster.submit(RESTART, nodes=2, body='[ "$SLURM_RESTART_COUNT" ] || sleep 300')
    job.wait_for_start()
    cluster.fault(node, "power-cut")
    cluster.fault(node, "none")

    assert job.wait() == "COMPLETED"
    assert node not in cluster.run("scontrol", "show", "hostnames", job.runs[1].nodes).stdout.split()
    assert verdict_of(job)["evidence"] == f"{node} rebooted while the job ran"


@pytest.mark.slow
def test_a_node_that_was_only_cut_off_comes_back_and_takes_no_other_with_it(cluster):
    cluster.start_daemons()
    job = cluster.submit(nodes=3, body=UNTIL_GO)
    job.wait_for_start()
    wait_until("the ring", lambda: ":331" in execute(*cluster.enter("n1"), "ss", "-tn", "dst", "10.77.0.2").stdout)
    cluster.fault("n2", "cut-management")

    job.wait_for_output("while the job runs, a node failed: n2 stopped answering")
    assert list(cluster.drained()) == ["n2"]
    cluster.fault("n2", "none")
    job.wait_for_output("only the network was down")
    (cluster.home / "go").touch()
    assert job.wait() == "COMPLETED"
    assert (job.restarts, cluster.drained()) == (0, {})


@pytest.mark.slow
def test_a_node_whose_gpu_failed_while_it_was_cut_off_stays_drained(cluster, made_up):
    make_up_nodes(cluster)
    cluster.start_daemons()
    job = cluster.submit(nodes=4, body=UNTIL_GO)
    job.wait_for_start()
    wait_until("the ring", lambda: ":331" in execute(*cluster.enter("n1"), "ss", "-tn", "dst", "10.77.0.2").stdout)
    for node in ("n2", "n3"):
        cluster.fault(node, "cut-management")
    wait_until("the drains", cluster.drained, lambda seen: list(seen) == ["n2", "n3"])
    cluster.log_to_kernel("n3", FELL_OFF)
    cluster.wait_for_program("look kernel-log")
    # Its daemon would drain it again if its call to Slurm happened to come last.
    cluster.fault("n3", "none")
    wait_for_look(cluster, "n3")
    cluster.fault("n2", "none")

    job.wait_for_output("only the network was down")
    assert "Back in service: n2\n" in job.output
    assert list(cluster.drained()) == ["n3"]


@pytest.mark.slow
def test_a_programs_own_xid_and_observe_mode_drain_nothing(cluster, made_up):
    make_up_nodes(cluster, 'mode = "observe";', notify_into(cluster, "told"))
    cluster.start_daemons()
    job = cluster.submit("--gres=gpu:1", RESTART, body=UNTIL_GO)
    job.wait_for_start()
    cluster.log_to_kernel("n1", FELL_OFF)
    job.wait_for_output("With enforcement on, sanity-check would have drained n1")
    wait_until("the notification", lambda: cluster.read("told"))
    cluster.log_to_kernel("n1", FELL_OFF)
    cluster.start_daemons("n1")
    wait_for_look(cluster, "n1")
    wait_until("the stages to end", lambda: all("daemon-" in line for line in cluster.programs().values()))
    assert cluster.read("told") == "\n"

    make_up = cluster.folder / "etc/sanity-check.conf.d/60-test.conf"
    make_up.write_text(make_up.read_text().replace("observe", "enforce"))
    cluster.log_to_kernel("n2", NULL_POINTER)
    cluster.start_daemons("n2")
    wait_for_look(cluster, "n2")
    assert (job.state, cluster.drained()) == ("RUNNING", {})
    # What was only observed is still to be acted on.
    cluster.log_to_kernel("n1", FELL_OFF)
    assert list(wait_until("the drain", cluster.drained)) == ["n1"]


@pytest.mark.slow
def test_a_port_drains_its_node_only_if_it_stays_down_and_so_does_a_gpu_that_nvml_shows_broken(cluster, made_up):
    nodes = make_up_nodes(cluster, more='daemon = { settle_time = "5s"; };')
    cluster.start_daemons()
    job = cluster.submit("--gres=gpu:1", nodes=3, body=UNTIL_GO)
    job.wait_for_start()
    cluster.wait_for_program("daemon-nvml")
    nodes["n1"].write(f"{PORT}/state", "1: DOWN\n")
    cluster.wait_for_program("look fabric")
    nodes["n1"].write(f"{PORT}/state", "4: ACTIVE\n")
    nodes["n2"].write(f"{PORT}/state", "1: DOWN\n")
    nodes["n3"].script(f"{GPU}.uncorrected 1")
    nodes["n3"].write("lib/nvml.event", "2")

    drained = wait_until("the drains", cluster.drained, lambda seen: len(seen) >= 2)
    assert list(drained) == ["n2", "n3"]
    assert "fabric mlx5_0:1 down" in drained["n2"]
    assert f"gpu{GPU} uncorrected ECC" in drained["n3"]
    assert job.state == "RUNNING"


@pytest.mark.slow
def test_it_sweeps_an_idle_node_and_calls_slurm_only_for_a_failure(cluster):
    calls = cluster.home / "calls"
    cluster.configure(slurm_through(cluster, f"echo >>{calls}") + 'sweep = { checks = ["gemm"]; interval = "2s"; };')
    cluster.start_daemons("n1")
    wait_until("a sweep", (cluster.folder / "shared/nodes/n1/profile.json").exists)
    assert not calls.exists()

    cluster.fault("n1", "wrong-gemm")
    assert "(drill, idle sweep)" in wait_until("the drain", cluster.drained)["n1"]
