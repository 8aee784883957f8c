"""The watch of a running job: hangs, mismatches and stragglers, what the owner is told, and restarts."""

import json
import os
import re
import signal
import time

import pytest

from job import wait_until
from programs import execute
from training import Training, stand_in, wait_for_status

# One collective through version 5 of NCCL's interface, time for the daemon to see it, and another program.
EXEC_AFTER_AN_OPERATION = """
import ctypes, os, time
word, library = ctypes.c_uint64, ctypes.CDLL(os.environ["NCCL_PROFILER_PLUGIN"])
_, init, start = (word * 3).in_dll(library, "ncclProfiler_v5")
call = lambda address, *words: ctypes.CFUNCTYPE(ctypes.c_int, *[word] * len(words))(address)(*words)
context, mask, handle, collective = word(), word(), word(), (word * 16)(2)
call(init, ctypes.addressof(context), 1, ctypes.addressof(mask), 0, 1, 1, 0, 0)
call(start, context.value, ctypes.addressof(handle), ctypes.addressof(collective))
assert handle.value
time.sleep(4)
os.execv("/bin/sleep", ["sleep", "12"])
"""


@pytest.fixture(autouse=True)
def daemons(cluster):
    cluster.start_daemons()


def test_each_kind_of_hang_is_traced_to_its_rank_and_the_job_is_left_running(cluster):
    training = Training(cluster, "report", after="sleep 300")
    pace = training.wait_for_pace()
    assert (pace["unwatched_ranks"], pace["culprits"], pace["stalled"]) == (0, [], False)

    training.plant(1, "sleep")
    status, culprits = training.wait_for_hang("host")
    assert culprits == [(1, "n2")]
    [wait] = status["waits"]
    assert (wait["operation"]["call"], wait["waiting"]["count"]) == ("AllReduce", 2)
    assert [stack["culprit"] for stack in status["stacks"]] == [True, False]
    assert any("stand-in-training" in frame for frame in status["stacks"][0]["stack"]["native"])
    assert re.search(r"rank 1 \(n2, pid \d+\) has not reached the NCCL call", training.watch(root=True).stdout)
    pid = status["culprits"][0]["pid"]

    training.mend(1)
    training.plant(2, "spin")
    assert training.wait_for_hang("gpu")[1] == [(2, "n3")]

    training.mend(2)
    os.kill(pid, signal.SIGSTOP)
    assert training.wait_for_hang("stopped")[1] == [(1, "n2")]

    os.kill(pid, signal.SIGCONT)
    training.wait_for_pace()
    training.plant(0, "mismatch")
    assert training.wait_for_hang("mismatch")[1] == [(0, "n1")]
    training.job.wait_for_output("its results may be wrong from there")
    assert training.watch().returncode == 1
    assert (training.job.state, training.job.restarts, cluster.drained()) == ("RUNNING", 0, {})


@pytest.mark.slow
def test_a_cut_link_restarts_the_job_on_other_nodes_from_its_checkpoint(cluster):
    training = Training(cluster, "restart")
    training.wait_for_pace()
    training.job.wait_for_output("step 100\n")
    cluster.fault("n2", "cut-link")

    status, culprits = training.wait_for_hang("network")
    assert (culprits, status["lost_links"]) == ([(1, "n2")], [{"node": "n2", "link": "data0"}])
    training.job.wait_for_output("resumed from step")
    assert [run.nodes for run in training.job.runs] == ["n[1-3]", "n[1,3-4]"]
    assert list(cluster.drained()) == ["n2"]
    kept = cluster.read(f"slurm-{training.job.id}.out.try1")
    assert "data0 of n2 reaches no other node" in kept
    assert "the hardware failed: n2: allreduce" in kept


@pytest.mark.slow
def test_the_same_fault_of_the_program_twice_stops_the_job_and_drains_nothing(cluster):
    training = Training(cluster, "restart")
    training.wait_for_pace()
    training.plant(1, "mismatch")

    assert training.job.wait() != "COMPLETED"
    assert len(training.job.runs) == 2
    assert "sanity-check: the program failed: the" in training.job.output
    assert "has now had this fault twice" in training.job.output
    assert "[sanity-stalls mismatch]" in training.job.admin_comment
    assert cluster.drained() == {}


@pytest.mark.slow
def test_a_pause_is_told_of_and_ends_the_try_only_at_the_owners_limit(cluster):
    training = Training(cluster, "restart", "--sanity-check-stall=25s")
    training.wait_for_pace()
    training.plant(2, "sleep")
    output = training.job.wait_for_output("The script will be killed after 25 s without progress")
    assert re.search(r"rank 2 \(n3, pid \d+\) has not reached the NCCL call", output)
    training.mend(2)
    training.job.wait_for_output("sanity-check: the job goes on, after a pause of")
    assert training.job.restarts == 0

    training.plant(2, "sleep")
    wait_until("the requeue", lambda: training.job.restarts)
    training.mend(2)
    training.job.wait_for_output("resumed from step")
    kept = cluster.read(f"slurm-{training.job.id}.out.try1")
    assert "the program failed: it hung: the host of rank 2" in kept
    assert "the hardware passed every check" in kept
    assert cluster.drained() == {}


@pytest.mark.slow
@pytest.mark.parametrize("why", ["observe", "suspended", "no daemon"])
def test_a_job_outlasts_its_limit_where_it_may_not_be_ended(cluster, why):
    if why == "observe":
        cluster.configure('policy = { mode = "observe"; };')
    training = Training(cluster, "restart", "--sanity-check-stall=5s")
    training.wait_for_pace()
    if why == "observe":
        training.plant(1, "sleep")
        training.job.wait_for_output("The site only reports failures here, so the job is left running.")
    elif why == "suspended":
        cluster.run("scontrol", "suspend", training.job.id, root=True)
        time.sleep(15)
        cluster.run("scontrol", "resume", training.job.id, root=True)
        training.wait_for_pace()
        assert "sanity-check" not in training.job.output
    else:
        cluster.stop_daemons("n2", "n3")
        status = training.wait_for("the silence", lambda status: status["silent_nodes"] == ["n2", "n3"])
        training.wait_for("the count", lambda status: status["unwatched_ranks"] == 2)
        assert training.watch().returncode == 3, status
        time.sleep(10)
        cluster.start_daemons()
        training.wait_for_pace()

    assert (training.job.state, training.job.restarts) == ("RUNNING", 0)


@pytest.mark.slow
def test_a_suspension_inside_a_pause_that_is_not_yet_unusual_does_not_count(cluster):
    training = Training(cluster, "restart", "--sanity-check-stall=10s")
    training.wait_for_pace()
    training.plant(1, "sleep")
    training.wait_for_hang("host")
    cluster.run("scontrol", "suspend", training.job.id, root=True)
    pace = cluster.folder / f"nodes/n1/run/jobs/{training.job.id}/pace.json"
    time.sleep(7)
    seen = json.loads(pace.read_text())
    training.mend(1)
    cluster.run("scontrol", "resume", training.job.id, root=True)

    assert seen["pause_seconds"] == 0
    training.wait_for_pace()
    assert training.job.restarts == 0


@pytest.mark.slow
def test_a_rank_that_replaces_its_program_is_watched_afresh(cluster):
    (cluster.home / "twice.py").write_text(EXEC_AFTER_AN_OPERATION)
    job = cluster.submit("--sanity-check-watch=restart", "--sanity-check-stall=5s", body="srun python3 twice.py")

    assert job.wait() == "COMPLETED"
    assert (job.restarts, "The script is being killed" in job.output) == (0, False)


@pytest.mark.slow
def test_several_ranks_on_a_node_are_told_apart_and_a_spare_that_was_given_back_is_not_missed(cluster):
    training = Training(cluster, "report", "--ntasks-per-node=3", "--sanity-check-spares=1")
    training.wait_for("the script's nodes alone", lambda s: s["ranks"] == 6 and not s["nodes_without_ranks"])
    training.plant(4, "sleep")

    status, [(rank, _)] = training.wait_for_hang("host")
    assert (rank, status["waits"][0]["waiting"]["count"], status["silent_nodes"]) == (4, 5, [])


@pytest.mark.slow
def test_a_job_of_srun_is_watched_but_never_ended(cluster):
    (cluster.home / "faults").mkdir()
    line = stand_in(cluster, "--faults faults", prefix="-N2 --sanity-check-watch=restart --sanity-check-stall=5s")
    cluster.run("sh", "-c", f"{line} >steps 2>&1 &")
    wait_until("its steps", lambda: "step 100\n" in cluster.read("steps"))
    [job] = cluster.job_ids()
    (cluster.home / "faults/1").write_text("sleep")

    seen = wait_for_status(cluster, job, "the limit to pass", lambda seen: seen["pause_seconds"] > 10)
    assert (seen["hang"], seen["culprits"][0]["node"], seen["may_end"]) == ("host", "n2", False)


@pytest.mark.slow
def test_a_heterogeneous_job_is_watched_as_one(cluster):
    (cluster.home / "faults").mkdir()
    body = stand_in(cluster, "--faults faults", prefix="--het-group=0,1")
    script = cluster.script(["--nodes=1", "--sanity-check-watch=report", "hetjob", "--nodes=2"], body)
    job = cluster.run("sbatch", "--parsable", script).stdout.strip()
    wait_until("its steps", lambda: "step 100\n" in cluster.read(f"slurm-{job}.out"))
    (cluster.home / "faults/2").write_text("sleep")

    seen = wait_for_status(cluster, job, "the hang", lambda seen: seen["hang"] != "none")
    assert (seen["hang"], seen["ranks"], seen["culprits"][0]["node"]) == ("host", 3, "n3")


@pytest.mark.slow
def test_a_killed_rank_is_named_and_not_those_that_die_of_it(cluster):
    training = Training(cluster, "report", after="sleep 300")
    training.wait_for_pace()
    training.plant(1, "sleep")
    status, _ = training.wait_for_hang("host")
    os.kill(status["culprits"][0]["pid"], signal.SIGKILL)

    assert (1, "n2") in training.wait_for_hang("dead-process")[1]


@pytest.mark.slow
def test_a_dead_node_is_told_from_a_dead_daemon(cluster):
    training = Training(cluster, "report")
    training.wait_for_pace()
    cluster.fault("n3", "power-cut")

    assert training.wait_for_hang("dead-node")[1] == [(2, "n3")]


@pytest.mark.slow
def test_a_straggler_is_named_with_its_cost_and_its_node_is_retested_after_the_job(cluster):
    training = Training(cluster, "report")
    training.wait_for_pace()
    training.plant(1, "slow")
    [straggler] = training.wait_for("a straggler", lambda status: status["stragglers"])["stragglers"]
    assert (straggler["place"]["rank"], straggler["place"]["node"]) == (1, "n2")
    assert 0.1 < straggler["cost"] < 0.3
    training.job.wait_for_output("Its node is tested again when the job ends.")

    # Only a measurement of root's can drain it.
    assert cluster.drained() == {}
    cluster.fault("n2", "wrong-gemm", only="epilog")
    cluster.fault("n3", "wrong-gemm", only="epilog")
    cluster.run("scancel", training.job.id)
    wait_until("the job's end", lambda: not cluster.run("squeue", "--noheader").stdout)
    assert list(cluster.drained()) == ["n2"]


@pytest.mark.slow
def test_a_rank_that_never_reports_is_unwatched_and_not_healthy(cluster):
    (cluster.home / "without").write_text('[ "$PMIX_RANK" != 2 ] || unset NCCL_PROFILER_PLUGIN\nexec "$@"\n')
    training = Training(cluster, "restart", prefix="sh without")
    status = training.wait_for("the count", lambda status: status["unwatched_ranks"] == 1 and status["ranks"] == 2)
    assert status["nodes_without_ranks"] == ["n3"]
    assert training.watch().returncode == 3

    training.plant(2, "sleep")
    assert training.wait_for_hang("unwatched")[1] == []


@pytest.mark.slow
def test_only_the_owner_and_root_can_watch_and_only_a_watched_job_that_runs(cluster):
    training = Training(cluster, None)
    unwatched = training.watch("--json")
    assert (unwatched.returncode, json.loads(unwatched.stdout)["mode"]) == (3, "off")
    assert "--sanity-check-watch=report" in training.watch().stdout

    stranger = ["setpriv", "--reuid=1", "--regid=1", "--clear-groups", "sanity-check", "watch", training.job.id]
    assert "only its owner and root" in cluster.run(*stranger, root=True, status=2).stderr
    cluster.run("scancel", training.job.id)
    training.job.wait()
    assert "only a running job" in cluster.run("sanity-check", "watch", training.job.id, status=2).stderr
    assert "is not a job's id" in cluster.run("sanity-check", "watch", "train", status=2).stderr


@pytest.mark.slow
def test_the_sites_policy_watches_jobs_with_gpus_and_the_exporter_reads_their_pace(cluster):
    cluster.configure('policy = { watch = "report"; default_checks = []; };')
    training = Training(cluster, None, "--gres=gpu:1")
    training.wait_for_pace()

    unprivileged = [*cluster.enter("n1"), "setpriv", "--reuid=1", "--regid=1", "--clear-groups"]
    once = ["monitor", "--once", "--collect=watch", "--config", cluster.folder / "etc/sanity-check.conf"]
    step = re.compile(rf'^sanity_job_step_seconds{{.*slurm_job="{training.job.id}".*}} 0\.\d', re.M)
    wait_until(
        "the pace", lambda: execute(*unprivileged, cluster.folder / "bin/sanity-check", *once).stdout, step.search
    )

    # The stacks are for the owner alone.
    stranger = execute(*unprivileged, cluster.folder / "bin/sanity-check", "watch", "--here", training.job.id)
    assert list(json.loads(stranger.stdout)) == ["trouble"]
