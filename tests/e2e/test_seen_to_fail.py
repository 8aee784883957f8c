"""Once a fault was seen, no later trouble lets the script start on that node. Each step on the way fails in turn."""

import os
import signal

import pytest

from job import ENDED, Run, wait_until
from slurm_commands import SlurmCommands

IMPATIENT = 'limits = { controller_wait = "2s"; };'
# Shell conditions that hold once the fault has been seen. A prolog calls Slurm only then.
SEEN = {"prolog": "true", "gate": "[ $(id -u) = 0 ] && grep -q 'agent gate' $here/calls"}

each_stage = pytest.mark.parametrize("stage", ["prolog", "gate"])


def submit_to_bad_node(cluster, stage, *options):
    """The fault is on n1, where the script would run, and it is that stage which sees it."""
    if stage == "prolog":
        cluster.fault("n1", "wrong-gemm")
        return cluster.submit("--sanity-check=gemm", *options)
    cluster.fault("n1", "wrong-allreduce")
    return cluster.submit("--sanity-check=allreduce", *options, nodes=3)


def assert_script_never_started(job):
    wait_until("the try to end", lambda: job.restarts > 0 or job.state in ENDED)
    wait_until("its processes to end", lambda: job.state != "COMPLETING")
    assert [run for run in job.runs if run.restart == 0] == []


def assert_drained_and_requeued(cluster, job):
    assert_script_never_started(job)
    assert job.restarts == 1
    assert list(cluster.drained()) == ["n1"]
    assert cluster.drained()["n1"].startswith("sanity: ")


@each_stage
def test_every_call_to_slurm_fails_once(cluster, stage):
    fails_once = 'mkdir "$here/failed-$(echo "$call" | cksum)" 2>/dev/null && exit 1'
    slurm = SlurmCommands(cluster, f"case $call in *licenses) ;; *) {SEEN[stage]} && {fails_once};; esac")
    cluster.configure(slurm.setting)

    assert_drained_and_requeued(cluster, submit_to_bad_node(cluster, stage))
    assert len(list(slurm.folder.glob("failed-*"))) >= 6


# tests/engine/job_test.cpp fails each call in turn.
@pytest.mark.parametrize(
    ("stage", "broken"), [(stage, broken) for stage in SEEN for broken in ("*requeue*|scancel*", "*")]
)
def test_a_call_to_slurm_keeps_failing(cluster, stage, broken):
    slurm = SlurmCommands(cluster, f"case $call in {broken}) {SEEN[stage]} && touch $here/failed && exit 1;; esac")
    cluster.configure(slurm.setting + IMPATIENT)

    assert_script_never_started(submit_to_bad_node(cluster, stage))
    assert (slurm.folder / "failed").exists()
    assert set(cluster.drained()) <= {"n1"}


@each_stage
def test_munge_is_away_for_a_while(cluster, stage):
    socket = cluster.folder / "run/munge.socket"
    slurm = SlurmCommands(cluster, f"{SEEN[stage]} && mkdir $here/once 2>/dev/null && mv {socket} {socket}.away")
    cluster.configure(slurm.setting)
    cluster.altered = True
    job = submit_to_bad_node(cluster, stage)
    wait_until("root to keep trying", lambda: len(slurm.calls("show licenses")) > 1)
    socket.with_suffix(".socket.away").rename(socket)
    cluster.altered = False

    assert_drained_and_requeued(cluster, job)


def test_bin_dir_is_stale(cluster):
    cluster.configure('slurm = { bin_dir = "/opt/slurm-of-last-year/bin"; };')

    assert_drained_and_requeued(cluster, submit_to_bad_node(cluster, "prolog"))


def test_a_slow_node_refuses_the_jobs_tasks_when_slurm_cannot_be_told(cluster):
    # A low figure is no reason to have Slurm drain the node past the brake.
    floors = 'floors = ( { model = "cpu"; tflops = 1e5; }, { model = "NVIDIA"; tflops = 1e5; } );'
    site = f'node_groups = ( {{ nodes = "n2"; gemm = {{ {floors} }}; }} ); policy = {{ required_checks = ["gemm"]; }};'
    cluster.configure(SlurmCommands(cluster, "exit 1").setting + IMPATIENT + site)
    job = cluster.submit(nodes=2, body="srun sh -c 'touch ran-on-$(hostname)'")

    assert job.wait() == "FAILED"
    assert "n2 failed its checks, so no task starts there" in job.output
    assert not (cluster.home / "ran-on-n2").exists()
    assert cluster.drained() == {}


@pytest.mark.parametrize("stream", ["--output", "--error"])
def test_the_jobs_output_is_on_a_full_disk(cluster, stream):
    assert_drained_and_requeued(cluster, submit_to_bad_node(cluster, "gate", f"{stream}=/dev/full"))


def test_state_dir_is_full_on_the_bad_node_and_on_a_healthy_one(cluster):
    for node in ("n1", "n3"):
        cluster.fill_state_disk(node)
    job = submit_to_bad_node(cluster, "gate")

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[2-4]", restart=1)]
    assert "sanity-check: passed in" in job.output
    assert list(cluster.drained()) == ["n1"]


@pytest.mark.slow
def test_state_dir_hangs(cluster):
    cluster.altered = True
    for node in ("n1", "n2"):
        (cluster.folder / f"nodes/{node}/state/watch").mkdir()
        os.mkfifo(cluster.folder / f"nodes/{node}/state/watch/kernel-log.json")
    cluster.watch_kernel_logs('required_checks = ["gemm"];')
    cluster.fault("n1", "wrong-gemm")
    # Only state_dir could tell that an administrator has long since dealt with this.
    cluster.log_to_kernel("n2", cluster.fatal_message)
    job = cluster.submit(body="exit 3")

    assert job.wait() == "FAILED"
    assert job.runs == [Run("n2", restart=1)]
    assert "state_dir does not answer" in job.output
    assert list(cluster.drained()) == ["n1"]


def test_a_typo_is_saved_as_the_gate_begins(cluster):
    typo = cluster.folder / "etc/sanity-check.conf.d/60-test.conf"
    # By a rename, since a file that is written in place is empty for a moment, and so valid.
    slurm = SlurmCommands(cluster, f"[ $(id -u) = 0 ] && echo 'polcy = {{' >$here/typo$$ && mv $here/typo$$ {typo}")
    cluster.configure(f'{slurm.setting} notify = {{ on_drain = ["/bin/sh", "-c", "echo $0 >{cluster.home}/told"]; }};')
    # Nobody waits for these two, so on a busy node they start after the epilog.
    late = f"until [ -e {slurm.folder}/go ]; do sleep 0.1; done"
    for program in ("notify", "history-writer"):
        cluster.replace_program(program, f"{late}\nexec {cluster.keep_program(program)}")

    assert_drained_and_requeued(cluster, submit_to_bad_node(cluster, "gate"))
    (slurm.folder / "go").touch()
    assert wait_until("on_drain", lambda: cluster.read("told")) == "n1\n"
    cluster.wait_for_incidents("n1", 1)


@pytest.mark.parametrize("victims", [["stage script"], ["stage warden"], ["stage script", "stage warden"]])
def test_our_processes_are_killed_after_the_gate(cluster, victims):
    slurm = SlurmCommands(cluster, "case $call in *no-allocate*) until [ -e $here/go ]; do sleep 0.1; done;; esac")
    cluster.configure(slurm.setting)
    job = submit_to_bad_node(cluster, "gate")
    wait_until("root's confirmation", lambda: slurm.calls("--no-allocate"))
    for victim in victims:
        os.kill(cluster.wait_for_program(victim), signal.SIGKILL)
    (slurm.folder / "go").touch()

    assert_script_never_started(job)
    assert list(cluster.drained()) == ([] if "stage warden" in victims else ["n1"])


def test_the_prolog_is_killed_as_it_turns_to_slurm(cluster):
    slurm = SlurmCommands(cluster, "kill -KILL $PPID; exit 1")
    cluster.configure(slurm.setting + 'policy = { required_checks = ["gemm"]; };')
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit()

    assert job.wait() == "FAILED"
    assert job.runs == []
    assert "n1 failed its checks" in job.output


def test_the_prolog_is_killed_in_the_check_after_a_failed_one(cluster):
    cluster.replace_program(f"worker-{cluster.device_kind}", "read -r order && kill -KILL $PPID")
    cluster.watch_kernel_logs('required_checks = ["gemm"];')
    cluster.log_to_kernel("n1", cluster.fatal_message)
    job = cluster.submit()

    assert job.wait() == "FAILED"
    assert job.runs == []
    assert "n1 failed its checks" in job.output


def test_root_cannot_repeat_what_the_gate_saw(cluster):
    worker = f"collective-{cluster.device_kind}"
    cluster.replace_program(worker, f'[ "$(id -u)" = 0 ] && exit 1\nexec {cluster.keep_program(worker)}')
    job = submit_to_bad_node(cluster, "gate")

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[2-4]", restart=1)]
    assert "allreduce unconfirmed: wrong result" in job.admin_comment
    assert cluster.drained() == {}


def test_a_wrong_result_of_roots_outlasts_the_timeout(cluster):
    # The prolog cannot look on n1. Root then measures a wrong product there, while n2 keeps it waiting.
    worker = f"worker-{cluster.device_kind}"
    caller = '"$(hostname) $(tr "\\0" " " </proc/$PPID/cmdline)"'
    trouble = f"case {caller} in n1*prolog*) exit 1;; n2*confirm*) exec sleep 300;; esac"
    cluster.replace_program(worker, f"{trouble}\nexec {cluster.keep_program(worker)}")
    cluster.configure('turn_lock = ""; limits = { hang_timeout = "200s"; };')
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm", "--sanity-check-timeout=10s", nodes=2)

    assert_drained_and_requeued(cluster, job)
    assert "wrong result" in cluster.drained()["n1"]


@pytest.mark.parametrize("trouble", ["damaged", "not mounted"])
def test_the_brake_stays_on_when_shared_dir_cannot_be_read(cluster, trouble):
    cluster.run("sanity-check", "brake", "on", root=True)
    assert cluster.submit().wait() == "COMPLETED"
    wait_until("the node's copy", (cluster.folder / "nodes/n1/state/brake").exists)
    switch = cluster.folder / "shared/brake"
    switch.write_text("") if trouble == "damaged" else switch.unlink()
    job = submit_to_bad_node(cluster, "prolog")

    assert job.wait() == "COMPLETED"
    assert cluster.drained() == {}


def test_without_the_owners_uid_root_writes_nothing_for_them(cluster):
    stage = cluster.keep_program("stage")
    cluster.replace_program("stage", f'unset SLURM_JOB_UID\nexec {stage} "$@"')
    guarded = cluster.folder / "shared/roots-own"
    job = submit_to_bad_node(cluster, "prolog", f"--output={guarded}", "--sanity-check-on-fail=stop")

    assert job.wait() == "CANCELLED"
    cluster.wait_until_no_program_runs()
    assert not guarded.exists()
