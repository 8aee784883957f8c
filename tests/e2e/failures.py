"""Ways for a job to fail, on nodes with made-up GPUs, and the verdict that each must get."""

import re
import shutil
from collections.abc import Callable
from typing import NamedTuple

from job import wait_until
from made_up_node import PORT, MadeUpNode

# Slurm gives a job the GPU with minor number 0 first, which on a made-up node is the last on the bus.
GPU, ADDRESS = 7, "0000:81:00"
FELL_OFF = f"NVRM: Xid (PCI:{ADDRESS}): 79, pid=0, GPU has fallen off the bus."
NULL_POINTER = (
    f"NVRM: Xid (PCI:{ADDRESS}): 31, pid=4242, name=python, Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS"
)
BAD_INSTRUCTION = f"NVRM: Xid (PCI:{ADDRESS}): 13, pid=4242, name=python, Graphics Exception: ChID 000c"
OUT_OF_MEMORY = (
    "oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=step_0,mems_allowed=0,oom_memcg=/slurm/uid_7/job_{0},"
    "task_memcg=/slurm/uid_7/job_{0}/step_0/task_1,task=python,pid=4242,uid=7"
)
VERDICT = re.compile(r"^sanity-check: (the \w+ failed|a node failed|no cause was found|the job was preempted).*", re.M)
CHECKS = "--sanity-check=gemm,allreduce"


def make_up_nodes(cluster, policy="", more=""):
    """Each gets GPUs behind the scripted NVML, an RDMA port and a kernel log, and the default checks look at them."""
    nodes = {node: MadeUpNode(cluster.sysroot(node)) for node in cluster.nodes}
    root = f"{cluster.folder}/state/root"
    settings = (cluster.folder / "etc/sanity-check.conf").read_text()
    environment = re.search(r"environment = \[(.*)\];", settings)[1]
    cluster.configure(
        f'sysroot = "{root}"; environment = [{environment}, "LD_LIBRARY_PATH={root}/lib"];'
        f"policy = {{ {policy} }}; {more}"
    )
    return nodes


def slurm_through(cluster, shell_code):
    """A setting that has our programs run this code before each of Slurm's commands."""
    folder = cluster.folder / "shared/wrapped"
    folder.mkdir()
    for name in ("sacctmgr", "scancel", "scontrol", "sinfo", "squeue", "srun"):
        (folder / name).write_text(f'#!/bin/sh\n{shell_code}\nexec {shutil.which(name) or "false"} "$@"\n')
        (folder / name).chmod(0o755)
    return f'slurm = {{ bin_dir = "{folder}"; }};'


class Scene(NamedTuple):
    cluster: object
    job: object
    node: str
    hardware: MadeUpNode

    def log(self, message):
        self.cluster.log_to_kernel(self.node, message)


class Failure(NamedTuple):
    cause: str
    evidence: str  # a pattern
    plant: Callable[[Scene], object] = lambda scene: None
    first_rank: str = "exit 1"  # what the rank that is first to fail does
    script: str = 'exit "$status"'  # what the script does after its srun
    drains: bool = False
    names_node: bool = True


def hardware(evidence, plant):
    return Failure("hardware", evidence, plant, drains=True)


def drill(kind):
    return lambda scene: scene.cluster.fault(scene.node, kind)


# They leave a loop on each core, and a step that does the same on every node.
LEAVE_LOAD = "for n in 1 2 3 4; do while :; do :; done & done; srun sh -c 'while :; do :; done' & sleep 1; exit 1"

FAILURES = {
    "gpu-off-the-bus": hardware(f"kernel-log gpu{GPU} Xid 79", lambda scene: scene.log(FELL_OFF)),
    "memory-error": hardware(
        f"gpu gpu{GPU} uncorrected ECC", lambda scene: scene.hardware.script(f"{GPU}.uncorrected 1")
    ),
    "port-down": hardware("fabric mlx5_0:1 down", lambda scene: scene.hardware.write(f"{PORT}/state", "1: DOWN\n")),
    "wrong-product": hardware("gemm .*wrong result", drill("wrong-gemm")),
    "wrong-sum": hardware("allreduce wrong result", drill("wrong-allreduce")),
    "cut-link": hardware("allreduce hung", drill("cut-link")),
    "power-cut": Failure("node-failure", "stopped answering", drill("power-cut"), drains=True),
    "exception": Failure("program", "was the first to fail: it exited with status 1"),
    "segfault": Failure("program", "was the first to fail: it was ended by signal 11", first_rank="kill -SEGV $$"),
    "null-pointer": Failure("program", "Xid 31", lambda scene: scene.log(NULL_POINTER)),
    "bad-instruction": Failure("program", "Xid 13", lambda scene: scene.log(BAD_INSTRUCTION), "kill -ABRT $$"),
    "out-of-memory": Failure(
        "program", "ran out of memory", lambda scene: scene.log(OUT_OF_MEMORY.format(scene.job.id)), "kill -KILL $$"
    ),
    "exception-that-leaves-load": Failure("program", "it exited with status 1", script=LEAVE_LOAD),
    "crash-of-the-script": Failure(
        "program", "the script was ended by signal 11", first_rank="exit 0", script="kill -SEGV $$", names_node=False
    ),
}


def submit(cluster, failure, *options, nodes=3):
    """Its ranks wait until `fail` names one. The others then follow that one, as they do when a peer has gone."""
    rank = cluster.home / f"rank-{len(cluster.jobs)}.sh"
    follow = "exit 0" if failure.first_rank == "exit 0" else "exit 1"
    rank.write_text(
        'touch "ready-$SLURM_JOB_ID-$SLURMD_NODENAME"\n'
        'until [ -s "first-$SLURM_JOB_ID" ]; do sleep 0.1; done\n'
        'if [ "$(cat "first-$SLURM_JOB_ID")" = "$SLURMD_NODENAME" ]; then\n'
        f'touch "gone-$SLURM_JOB_ID"; {failure.first_rank}; fi\n'
        f'until [ -e "gone-$SLURM_JOB_ID" ]; do sleep 0.1; done; sleep 1; {follow}\n'
    )
    body = (
        '[ "$SLURM_RESTART_COUNT" ] && exit 0\n'
        f"srun --wait=3 sh {rank}; status=$?\n"
        f'date +%s.%N >"ended-$SLURM_JOB_ID"; {failure.script}'
    )
    job = cluster.submit(CHECKS, "--gres=gpu:1", *options, nodes=nodes, body=body)
    wait_until("the ranks", lambda: len(list(cluster.home.glob(f"ready-{job.id}-*"))) == nodes)
    return job


def fail(job, first):
    (job.cluster.home / f"first-{job.id}").write_text(first)


def verdict_of(job):
    """Of its first try, as root has stored it. Until that is published, the report has only the AdminComment's."""
    wait_until("the record", lambda: list(job.cluster.folder.glob(f"shared/jobs/{job.id}/0.postmortem.*.json")))
    report = job.wait_for_report(lambda seen: seen["tries"] and seen["tries"][0]["verdict"])
    return report["tries"][0]["verdict"]
