"""Under cgroups, each stage has the GPUs and CPUs that it needs, and what root starts outlives the step."""

import json
import os

import pytest

from job import HEAD_PRIORITY, Job, Run, wait_until

ALL = "0,1,2,3"
PASSED = "sanity-check: passed in"


@pytest.fixture
def confined(cluster):
    if "ConstrainDevices" not in (cluster.folder / "etc/cgroup.conf").read_text():
        pytest.skip("this machine cannot confine jobs")
    return cluster


@pytest.fixture
def stand_ins(confined):
    if not (confined.folder / "log/opened").exists():
        pytest.skip("the nodes have no stand-ins for GPUs")
    (confined.folder / "log/opened").write_text("")
    return confined


def workers(cluster, stage):
    """What the stage's workers could open and were to test, and how many CPUs they had: a set for each, by node."""
    seen = {}
    for line in (cluster.folder / "log/opened").read_text().splitlines():
        at, node, *facts = line.split()
        for key, value in (fact.split("=") for fact in facts if at == stage):
            seen.setdefault(key, {}).setdefault(node, set()).add(value)
    return seen


def on(nodes, value):
    return {node: {str(value)} for node in nodes}


def test_each_stage_can_open_what_it_should(cluster, stand_ins):
    neighbour = cluster.submit("--gres=gpu:1", "--nodelist=n1", body="sleep 300")
    neighbour.wait_for_start()
    cluster.fault("n2", "wrong-allreduce", only="gate")
    job = cluster.submit("--gres=gpu:2", "--nodelist=n[1-2]", "--sanity-check=gemm,allreduce", nodes=2)

    assert job.wait() == "COMPLETED"
    assert "The failure did not come back" in job.output
    own = {"n1": {"1,2"}, "n2": {"0,1"}}
    assert workers(cluster, "gate")["opened"] == own
    for stage in ("prolog", "confirm"):
        seen = workers(cluster, stage)
        assert seen == {"opened": on(own, ALL), "chosen": own, "cpus": on(own, len(os.sched_getaffinity(0)))}


def test_under_run_in_job_the_prolog_still_tests_the_jobs_own_gpus(cluster, stand_ins):
    if cluster.slurm_release() < (24, 11):
        pytest.skip("this Slurm has no RunInJob")
    cluster.start(1, {"slurm.conf": "PrologFlags=Alloc,Contain,DeferBatch,RunInJob\n"})
    cluster.submit("--gres=gpu:1", body="sleep 300").wait_for_start()
    job = cluster.submit("--gres=gpu:2", "--sanity-check=gemm")

    assert job.wait() == "COMPLETED"
    assert PASSED in job.output
    seen = workers(cluster, "prolog")
    assert seen["opened"] == seen["chosen"] == on(["n1"], "1,2")


@pytest.mark.parametrize(
    ("asking", "counts"),
    [
        (["--exclusive"], [4, 4]),
        (["--exclusive", "--gres=gpu:1"], [4, 4]),
        (["--gpus=5"], [1, 4]),
        (["--ntasks=4", "--ntasks-per-node=2", "--gpus-per-task=1"], [2, 2]),
        (["--ntasks=4", "--ntasks-per-gpu=2"], [1, 1]),
    ],
)
def test_the_gate_has_the_jobs_gpus_however_they_were_asked_for(cluster, stand_ins, asking, counts):
    job = cluster.submit(*asking, "--sanity-check=gemm,allreduce", nodes=2)

    assert job.wait() == "COMPLETED"
    assert PASSED in job.output
    opened = workers(cluster, "gate")["opened"]
    assert opened == workers(cluster, "prolog")["chosen"]
    assert sorted(len(gpus.split(",")) for (gpus,) in opened.values()) == counts


def test_the_gate_keeps_the_jobs_other_devices(cluster, stand_ins):
    gres = "Name=gpu File=/dev/tty60 Flags=nvidia_gpu_env\nName=nic File=/dev/full\n"
    cluster.start(1, {"slurm.conf": "GresTypes=gpu,nic\nNodeName=DEFAULT Gres=gpu:1,nic:1\n", "gres.conf": gres})
    cluster.replace_program("collective-cuda", f"[ $(id -u) != 0 ] && head -c0 /dev/full && touch {cluster.home}/nic")
    for asked, opens in (("gpu:1", False), ("gpu:1,nic:1", True)):
        assert cluster.submit(f"--gres={asked}", "--sanity-check=allreduce").wait() == "COMPLETED"
        assert (cluster.home / "nic").exists() == opens


@pytest.mark.parametrize(
    ("asking", "fault"),
    [("--gres=gpu:1", "wrong-allreduce"), pytest.param("--exclusive", "slow-link", marks=pytest.mark.quiet)],
)
def test_a_gpu_node_is_drained_alone_and_resume_returns_it(cluster, confined, asking, fault):
    cluster.fault("n2", fault)
    submitted = cluster.run("sbatch", "--parsable", "-N3", asking, "--sanity-check=gemm,allreduce", cluster.script())
    job = Job(cluster, int(submitted.stdout))
    cluster.jobs.append(job)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1,3-4]", restart=1)]
    assert PASSED in job.output
    assert list(cluster.drained()) == ["n2"]

    cluster.fault("n2", "none")
    if not cluster.gres:
        cluster.show_stand_ins_as_gpus()
    wait_until("idle partners", lambda: not cluster.run("squeue", "--noheader").stdout)
    assert "n2: resumed" in cluster.run("sanity-check", "resume", "--repaired", "n2", root=True).stdout
    assert cluster.drained() == {}


def test_a_retest_and_the_sweep_have_the_whole_node(cluster, stand_ins):
    cluster.show_stand_ins_as_gpus('sweep = { checks = ["gemm"]; };')
    assert "n1: passed" in cluster.run("sanity-check", "retest", "n1", root=True).stdout
    cluster.sweep("n1")

    for stage in ("retest", "sweep"):
        seen = workers(cluster, stage)
        assert (seen["opened"], seen["cpus"]) == (on(["n1"], ALL), on(["n1"], len(os.sched_getaffinity(0))))


def test_what_root_starts_from_the_step_survives_the_requeue(cluster, confined):
    # Each waits until the step that it was started from is gone.
    wait = f"until [ -e {cluster.home}/go ]; do sleep 0.1; done"
    cluster.configure(
        f'notify = {{ command = ["/bin/sh", "-c", "{wait}; cat >{cluster.home}/told"];'
        f' on_drain = ["/bin/sh", "-c", "{wait}; echo $0 >{cluster.home}/drained"]; }};'
    )
    cluster.fault("n2", "wrong-allreduce")
    job = cluster.submit("--sanity-check=allreduce", nodes=4)
    wait_until("the requeue", lambda: job.restarts == 1 and job.state != "COMPLETING")
    (cluster.home / "go").touch()

    assert json.loads(wait_until("the message", lambda: cluster.read("told")))["drained"] == ["n2"]
    assert wait_until("on_drain", lambda: cluster.read("drained")) == "n2\n"
    assert job.priority == HEAD_PRIORITY
    cluster.wait_for_incidents("n2", 1)


def test_an_output_that_cannot_be_opened_leaves_nothing_behind(cluster):
    job = cluster.submit("--sanity-check=gemm", "--output=/forbidden/x")

    assert job.wait() == "FAILED"
    cluster.wait_until_no_program_runs()
    assert cluster.drained() == {}


def test_a_job_too_small_for_the_gate_is_told_so_and_root_checks_instead(cluster):
    # A made-up cgroup, since the test cluster sets no memory limits.
    for node in cluster.nodes[:2]:
        files = {
            "proc/self/cgroup": "0::/job/step\n",
            "proc/self/mounts": "cgroup2 /sys/fs/cgroup cgroup2 rw 0 0\n",
            "sys/fs/cgroup/job/memory.max": f"{40 << 20 if node == 'n2' else 'max'}\n",
            "sys/fs/cgroup/job/memory.stat": f"anon {10 << 20}\nfile {20 << 20}\n",
        }
        cluster.add_to_sysroot(node, files)
    cluster.watch_kernel_logs()
    job = cluster.submit("--sanity-check=allreduce", nodes=2)

    assert job.wait() == "COMPLETED"
    assert "the job is too small: it has 30 MiB of memory free" in job.output
    assert "checked the nodes again in" in job.output
    assert "could not be proved healthy" not in job.output


@pytest.mark.parametrize("plugin", ["none", "pmix_v0"])
def test_without_pmix_the_gate_runs_over_tcp(cluster, plugin):
    cluster.configure(f'slurm = {{ mpi = "{plugin}"; }};')
    job = cluster.submit("--sanity-check=gemm,allreduce", nodes=3)

    assert job.wait() == "COMPLETED"
    assert job.output.startswith(PASSED)
    assert "GB/s busbw over 3" in job.output
    assert "(MPI)" not in job.output


def test_a_cluster_without_cgroups_still_drains_and_requeues(cluster):
    cluster.start(confined=False)
    cluster.fault("n2", "wrong-allreduce")
    job = cluster.submit("--sanity-check=allreduce", nodes=3)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1,3-4]", restart=1)]
    assert list(cluster.drained()) == ["n2"]
