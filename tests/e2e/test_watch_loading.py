"""How a watched job's tasks come to load our library, and when they are left alone."""

import json
import os
import re
import shutil
import struct
from contextlib import suppress
from pathlib import Path

import pytest

from job import wait_until
from programs import BUILD, CHECKOUT, execute
from training import stand_in

WATCHED = "--sanity-check-watch=report"
LOST = "hangs and stragglers are not watched"
# Prints a line for `seen`, under the name that it is given.
SHOW = """/bin/sh -c 'echo "seen $0 ${NCCL_PROFILER_PLUGIN-unset} ${SANITY_CHECK_WATCH-unset}"'"""
NEITHER = [("unset", "unset")]


def library(cluster):
    return cluster.folder / "lib/sanity-check/libnccl-profiler-sanity.so"


def ours(cluster, job, *nodes):
    return [(str(library(cluster)), str(job.id))] * len(nodes)


def seen(job, name):
    return sorted(re.findall(rf"^seen {name} (\S+) (\S+)$", job.output, re.M))


def run(cluster, *options, steps, **more):
    job = cluster.submit(*options, body="\n".join([f"{SHOW} script", *steps]), **more)
    assert job.wait() == "COMPLETED"
    return job


def test_the_script_and_every_task_get_the_library_unless_a_step_has_its_own(cluster):
    steps = [
        f"ls {cluster.folder}/nodes/*/run/jobs/$SLURM_JOB_ID/batch-host",
        f"srun --export=NONE {SHOW} step",
        f"NCCL_PROFILER_PLUGIN=inspector srun {SHOW} own",
    ]
    job = run(cluster, WATCHED, nodes=2, steps=steps)

    assert seen(job, "script") == ours(cluster, job, "n1")
    assert re.findall(r"/nodes/(\w+)/run/jobs/\d+/batch-host", job.output) == ["n1"]
    assert seen(job, "step") == ours(cluster, job, "n1", "n2")
    assert seen(job, "own") == [("inspector", "unset")] * 2
    assert job.output.count(LOST) == 1


@pytest.mark.slow
def test_our_own_steps_are_not_watched(cluster):
    job = run(cluster, WATCHED, steps=[f"SANITY_CHECK_OWN_STEP=1 srun {SHOW} step"])

    assert seen(job, "step") == NEITHER


@pytest.mark.slow
def test_a_job_that_is_not_watched_loses_what_it_inherited_but_keeps_its_own(cluster):
    inherited = ["env", f"NCCL_PROFILER_PLUGIN={library(cluster)}", "SANITY_CHECK_WATCH=1"]
    job = run(cluster, prefix=inherited, steps=[f"NCCL_PROFILER_PLUGIN=inspector srun {SHOW} own"])

    assert seen(job, "script") == NEITHER
    assert seen(job, "own") == [("inspector", "unset")]
    assert LOST not in job.output


@pytest.mark.slow
def test_a_job_with_a_profiler_of_its_own_is_told_once(cluster):
    steps = [f"srun {SHOW} step", f"srun --export=NCCL_PROFILER_PLUGIN {SHOW} step"]
    job = run(cluster, WATCHED, nodes=2, prefix=["env", "NCCL_PROFILER_PLUGIN=none"], steps=steps)

    assert seen(job, "script") + seen(job, "step") == [("none", "unset")] * 5
    assert job.output.count(LOST) == 1
    assert "NCCL_PROFILER_PLUGIN=none" in job.output


@pytest.mark.slow
def test_a_profiler_on_the_library_path_counts_only_if_the_user_can_read_it(cluster):
    for name, mode in (("open", 0o755), ("closed", 0o700)):
        (cluster.home / name).mkdir()
        (cluster.home / name / "libnccl-profiler.so").touch()
        (cluster.home / name / "libnccl-profiler.so").chmod(0o644)
        (cluster.home / name).chmod(mode)
    steps = [f"LD_LIBRARY_PATH=/nowhere:{cluster.home}/{name} srun {SHOW} {name}" for name in ("open", "closed")]
    job = run(cluster, WATCHED, steps=steps)

    assert seen(job, "open") == NEITHER
    assert seen(job, "closed") == ours(cluster, job, "n1")
    assert job.output.count(LOST) == job.output.count("open/libnccl-profiler.so") == 1


@pytest.mark.slow
def test_a_profiler_in_the_loaders_cache_counts(cluster):
    theirs = shutil.copy(library(cluster), cluster.home / "libnccl-profiler.so")
    # The node gets a cache of its own, and ldconfig leaves its notes in no folder of the machine's.
    cluster.hide_from_nodes("/var/cache")
    execute(*cluster.enter("n1"), "/sbin/ldconfig", "-X", "-C", "/var/cache/loader", cluster.home)
    execute(*cluster.enter("n1"), "mount", "--bind", "/var/cache/loader", "/etc/ld.so.cache")
    job = run(cluster, WATCHED, steps=[])

    assert seen(job, "script") == NEITHER
    assert f"({theirs})" in job.output


@pytest.mark.slow
def test_without_the_library_nothing_is_set(cluster):
    cluster.hide_from_nodes(library(cluster).parent)
    job = run(cluster, WATCHED, steps=[f"srun {SHOW} step"])

    assert seen(job, "script") == seen(job, "step") == NEITHER


def counts_on(cluster, job, node):
    """Enqueued, started and finished in the first queue of the node's rank, as root finds them from outside."""
    for pid in cluster.processes_on(node):
        with suppress(OSError):
            for file in Path(f"/proc/{pid}/fd").iterdir():
                if str(file.readlink()) == f"/memfd:sanity-check-watch:{job.id} (deleted)":
                    return struct.unpack_from("3Q", file.read_bytes(), 64)
    return None


def wait_for_counts(cluster, job, **counts):
    wait_until(f"the counts {counts}", lambda: {node: counts_on(cluster, job, node) for node in counts}, counts.__eq__)


@pytest.mark.slow
@pytest.mark.parametrize(("word", "counts"), [("sleep", (0, 0, 0)), ("spin", (1, 0, 0))])
def test_the_stand_in_waits_for_a_rank_with_a_fault_and_resumes_from_its_checkpoint(cluster, word, counts):
    (cluster.home / "faults").mkdir(mode=0o755)
    fault = cluster.home / "faults/1"
    fault.write_text(word)
    command = stand_in(cluster, "--faults faults --checkpoint saved --step-ms 5")
    job = cluster.submit(WATCHED, nodes=2, body=f"{command} --steps 20 && {command} --steps 30")

    wait_for_counts(cluster, job, n1=(1, 1, 0), n2=counts)
    fault.unlink()

    assert job.wait() == "COMPLETED"
    assert re.findall(r".*step \d+$", job.output, re.M) == ["step 10", "step 20", "resumed from step 20", "step 30"]


@pytest.mark.slow
def test_the_stand_in_hangs_on_a_cut_link(cluster):
    job = cluster.submit(WATCHED, nodes=2, body=stand_in(cluster))
    job.wait_for_output("step 10")
    cluster.fault("n2", "cut-link")
    looks = []

    def all_wait_in_an_operation():
        looks.append([counts_on(cluster, job, node) for node in ("n1", "n2")])
        return looks[-10:].count(looks[-1]) == 10 and all(started > finished for _, started, finished in looks[-1])

    wait_until("the ranks to hang", all_wait_in_an_operation)
    assert job.state == "RUNNING"


def image_with_only_libc(folder):
    """A folder and not a SIF file, which a user can mount only where /dev/fuse is open to all."""
    program = BUILD / "tests/watch/container-rank"
    for name in ("bin", "dev", "etc", "proc", "sys", "tmp", "var/tmp"):
        (folder / name).mkdir(parents=True)
    shutil.copy(program, folder / "bin/rank")
    execute("cp", "--parents", "--dereference", *re.findall(r"/\S+", execute("ldd", program).stdout), folder)
    execute("chmod", "-R", "a+rX", folder)
    return folder


@pytest.mark.slow
def test_ranks_are_seen_inside_apptainer_with_process_ids_and_a_dev_shm_of_their_own(cluster):
    apptainer = shutil.which("apptainer", path=f"{os.environ['PATH']}:{CHECKOUT}/build/apptainer/bin")
    if not apptainer or cluster.run("test", "-x", apptainer, status=None).returncode:
        pytest.skip("the jobs' owner has no Apptainer: run scripts/install-deps containers")
    image = image_with_only_libc(cluster.home / "image")
    cluster.start_daemons()
    names = ("NCCL_PROFILER_PLUGIN", "SANITY_CHECK_WATCH", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
    variables = ",".join(f"{name}=${name}" for name in names)
    command = f"{apptainer} exec --containall --bind {library(cluster).parent} --env {variables} {image} /bin/rank"
    job = cluster.submit(WATCHED, nodes=2, body=f"srun sh -c '{command}'")
    inside = int(re.search(r"rank 1 has process id (\d+)", job.wait_for_output("rank 1 has"))[1])

    def watch():
        return json.loads(cluster.run("sanity-check", "watch", job.id, "--json", status=None).stdout or "{}")

    wait_for_counts(cluster, job, n1=(3, 3, 2), n2=(2, 2, 2))
    [culprit] = wait_until("the hang to be named", watch, lambda pace: pace.get("hang") == "host")["culprits"]
    assert (culprit["rank"], culprit["node"]) == (1, "n2")
    assert culprit["pid"] != inside
    assert cluster.programs(owned=False)[culprit["pid"]] == "/bin/rank "
