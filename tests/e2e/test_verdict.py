"""Every failed job is told whether it was the hardware or its program. These need no daemon."""

import json
import shutil

import pytest

import failures
from failures import CHECKS, FAILURES, VERDICT, Scene, make_up_nodes, slurm_through, verdict_of
from job import Job, Run, wait_until
from programs import CHECKOUT

IN_CI = ["wrong-sum", "null-pointer"]
KINDS = [name if name in IN_CI else pytest.param(name, marks=pytest.mark.slow) for name in FAILURES]


@pytest.fixture
def nodes(cluster):
    if cluster.gres:
        pytest.skip("made-up GPUs need a cluster that has no real one")
    return make_up_nodes(cluster)


@pytest.mark.parametrize("kind", KINDS)
def test_the_verdict_names_the_cause_and_the_node_wherever_the_owner_looks(cluster, nodes, kind):
    failure = FAILURES[kind]
    job = failures.submit(cluster, failure)
    failure.plant(Scene(cluster, job, "n2", nodes["n2"]))
    failures.fail(job, first="n2" if failure.cause == "program" else "n3")

    verdict = verdict_of(job)
    assert (verdict["cause"], verdict["nodes"]) == (failure.cause, ["n2"] if failure.names_node else [])
    last_lines = "\n".join(job.output.splitlines()[-4:])
    assert VERDICT.search(last_lines)[0].endswith(verdict["evidence"])
    assert verdict["advice"] in last_lines
    assert job.admin_comment.startswith(f"[sanity-verdict#0 {failure.cause} ")
    report = cluster.run("sanity-check", "report", job.id, status=0 if failure.cause == "program" else 1).stdout
    assert verdict["evidence"][:60] in report.splitlines()[0]
    assert list(cluster.drained()) == (["n2"] if failure.drains else [])
    assert job.restarts == 0


@pytest.mark.slow
def test_the_scripts_own_children_are_gone_before_root_tests_its_node(cluster):
    job = cluster.submit("--sanity-check=gemm", body="sleep 300 &\nuntil [ -e go ]; do sleep 0.1; done; exit 3")
    child = cluster.wait_for_program("sleep 300")
    with cluster.node_checks_held():
        (cluster.home / "go").touch()
        wait_until("the child's end", lambda: child not in cluster.programs())
        assert job.state == "RUNNING"
    assert job.wait() == "FAILED"


def test_a_job_that_asked_is_restarted_after_a_hardware_verdict_and_not_after_its_own_error(cluster):
    body = 'echo "start $SANITY_CHECK_RESTART_COUNT"; until [ -e go ]; do sleep 0.1; done; exit 3'
    job = cluster.submit("--sanity-check=gemm", "--sanity-check-watch=restart", body=body)
    job.wait_for_start()
    cluster.fault("n1", "wrong-gemm")
    (cluster.home / "go").touch()

    assert job.wait() == "FAILED"
    assert job.runs == [Run("n1", restart=0), Run("n2", restart=1)]
    assert list(cluster.drained()) == ["n1"]
    assert "the hardware failed: n1: gemm" in cluster.read(f"slurm-{job.id}.out.try1")
    assert "start 1" in job.output
    assert "no cause was found: the hardware passed every check; the script exited with status 3" in job.output


@pytest.mark.slow
def test_a_job_that_asked_and_fails_of_a_dead_node_starts_again_with_its_gpus(cluster, nodes):
    job = failures.submit(cluster, FAILURES["power-cut"], "--sanity-check-watch=restart")
    cluster.fault("n2", "power-cut")
    failures.fail(job, first="n3")

    assert job.wait() == "COMPLETED"
    assert job.runs[1] == Run("n[1,3-4]", restart=1)
    assert "gpu:1" not in cluster.run("sinfo", "--noheader", "--Node", "--Format=GresUsed").stdout


@pytest.mark.parametrize("launcher", ["", "srun"])
def test_a_null_pointer_on_a_real_gpu_is_the_programs(cluster, launcher):
    if not cluster.gres:
        pytest.skip("there is no GPU")
    shutil.copy(CHECKOUT / "tests/e2e/null_pointer.py", cluster.home)
    cluster.start_daemons()
    job = cluster.submit("--sanity-check=gemm,memory", body=f"{launcher} /usr/bin/python3 null_pointer.py")

    assert job.wait() == "FAILED"
    assert "CUDA error 700" in job.output
    verdict = verdict_of(job)
    assert (verdict["cause"], verdict["nodes"], verdict["device"]) == ("program", ["n1"], "gpu0")
    assert "Xid 31" in verdict["evidence"]
    assert cluster.drained() == {}


def test_an_srun_keeps_its_nodes_until_root_has_tested_them(cluster):
    cluster.fault("n2", "wrong-allreduce", only="postmortem")
    failing = 'echo $SLURM_JOB_ID; exit "$SLURM_PROCID"'
    result = cluster.run("srun", "--nodes=3", *cluster.gres, CHECKS, "sh", "-c", failing, status=2)
    job = Job(cluster, int(result.stdout.split()[-1]))
    waiting = cluster.submit("--nodelist=n2", "--exclusive")

    assert verdict_of(job)["nodes"] == ["n2"]
    assert job.wait() == "FAILED"
    assert list(cluster.drained()) == ["n2"]
    assert waiting.runs == []


@pytest.mark.slow
def test_a_cancelled_job_and_most_tasks_of_a_buggy_array_cost_no_run(cluster):
    worker = cluster.keep_program(f"worker-{cluster.device_kind}")
    runs = cluster.home / "rechecks"
    cluster.replace_program(
        f"worker-{cluster.device_kind}", f"grep -aq postmortem /proc/$PPID/cmdline && echo >>{runs}; exec {worker}"
    )
    cancelled = cluster.submit("--sanity-check=gemm", body="sleep 300")
    cancelled.wait_for_start()
    cluster.run("scancel", cancelled.id)
    assert cancelled.wait() == "CANCELLED"
    assert not runs.exists()
    assert not VERDICT.search(cancelled.output)

    array = cluster.submit("--sanity-check=gemm", "--array=1-20", body='exit "$((SLURM_ARRAY_TASK_ID > 2))"')
    wait_until("the array", lambda: not cluster.run("squeue", "--noheader").stdout)
    # Three in each ten minutes, and a new ten may begin.
    assert 3 <= len(runs.read_text()) <= 6
    assert sum(bool(VERDICT.search(path.read_text())) for path in cluster.home.glob(f"slurm-{array.id}_*")) == 18
    assert len(json.loads(cluster.run("sanity-check", "report", array.id, "--json").stdout)["tasks"]) == 20


@pytest.mark.slow
def test_a_job_that_is_cancelled_while_root_tests_its_nodes_ends_at_once(cluster):
    cluster.configure('limits = { hang_timeout = "100s"; };')
    cluster.fault("n1", "hang-gemm", only="postmortem")
    job = cluster.submit("--sanity-check=gemm", body="exit 1")
    cluster.wait_for_program("agent postmortem")
    cluster.run("scancel", job.id)

    assert job.wait() == "CANCELLED"
    assert not VERDICT.search(job.output)
    assert cluster.drained() == {}


@pytest.mark.slow
@pytest.mark.parametrize("controller", ["answers", "is away"])
def test_long_checks_hold_the_job_only_while_the_controller_vouches_for_it(cluster, controller):
    away = cluster.home / "away"
    limits = 'limits = { hang_timeout = "55s"; };'
    cluster.configure(limits + slurm_through(cluster, f"[ ! -e {away} ] || exit 1"))
    cluster.fault("n1", "hang-gemm", only="postmortem")
    job = cluster.submit("--sanity-check=gemm", body="exit 1")
    cluster.wait_for_program("agent postmortem")
    if controller == "is away":
        away.touch()

    wait_until("the script's step to end", lambda: job.state != "RUNNING")
    assert bool(VERDICT.search(job.output)) == (controller == "answers")
    away.unlink(missing_ok=True)
    assert job.wait() == "FAILED"


@pytest.mark.slow
@pytest.mark.parametrize("dead", ["n1", "n2"])
def test_a_node_that_slurm_gives_up_is_the_cause_and_has_it_on_record(cluster, dead):
    job = cluster.submit("--sanity-check=gemm", nodes=3, body="sleep 300")
    job.wait_for_start()
    cluster.wait_for_replies()
    cluster.kill_node(dead)

    verdict = verdict_of(job)
    assert (verdict["cause"], verdict["nodes"]) == ("node-failure", [dead])
    assert f"a node failed: {dead} is down" in job.output
    cluster.wait_for_incidents(dead, 1)
    assert "crashed" in cluster.run("sanity-check", "history", dead, status=None).stdout
    assert cluster.drained()[dead] == "Not responding"


@pytest.mark.slow
def test_a_node_that_reboots_under_its_job_says_so_and_does_not_get_it_again(cluster):
    cluster.start(slurm_files={"slurm.conf": "BatchStartTimeout=1"})
    cluster.watch_kernel_logs()
    # Slurm misses no script that is younger than that, and its MessageTimeout.
    job = cluster.submit("--sanity-check=gemm", body="sleep 13; echo old; sleep 300")
    job.wait_for_output("old")
    cluster.fault("n1", "power-cut")
    cluster.fault("n1", "none")

    assert verdict_of(job)["evidence"] == "n1 rebooted while the job ran"
    cluster.wait_for_incidents("n1", 1)
    excluded = ["squeue", "--noheader", f"--jobs={job.id}", "--format=%x"]
    assert cluster.run(*excluded).stdout.strip() == "n1"


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["REQUEUE", "CANCEL"])
def test_a_preemption_is_told_apart(cluster, mode):
    lines = f"PreemptType=preempt/partition_prio\nPreemptMode={mode}\nPartitionName=urgent Nodes=ALL PriorityTier=9\n"
    cluster.start(slurm_files={"slurm.conf": lines})
    job = cluster.submit("--sanity-check=gemm", "--exclusive", nodes=4, body="srun sleep 300")
    job.wait_for_start()
    cluster.submit("--partition=urgent", "--exclusive")

    assert verdict_of(job)["cause"] == "preemption"
    assert "the job was preempted" in job.output
    assert not list(cluster.folder.glob("shared/nodes/*/[0-9]*.json"))
