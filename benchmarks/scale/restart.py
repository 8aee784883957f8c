#!/usr/bin/env python3
"""How soon a job that we requeue has nodes again, on a throwaway cluster with Slurm's default timers. Run it as root.

A drill plants a fault under a job of 3 nodes in a partition of 4, which the prolog, root's confirmation and the epilog
find in turn. A later job is submitted as soon as the node is drained. The timed drills run one at a time, beside a job
that gets a plain `scontrol requeue`. The rest run several at once, and only count Prologs and later jobs.
Exits 1 if a target is missed.
"""

import argparse
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from throwaway import FOLDER, as_root, cluster, log_of, open_to_all, write_script

MOST_MEDIAN_SECONDS = 10
LONGEST_WAIT_SECONDS = 300
# What to plant, and what the job asks for.
STAGES = {
    "prolog": (["wrong-gemm"], ["--sanity-check=gemm"]),
    "confirm": (["wrong-allreduce"], ["--sanity-check=allreduce"]),
    "epilog": (["gpu-lost", "--only", "epilog"], []),
}
ADAPTER_LOST = "mlx5_core 0000:3b:00.0: poll_health:812:(pid 0): device's health compromised - reached miss count"
SITE = "policy = { requeue_after_fault = true; brake = { max_nodes = 1000; max_percent = 100; }; };"


@dataclass
class Drill:
    stage: str
    seconds: float  # from the drain, which follows the verdict at once, to the next allocation
    skipped_prologs: int
    overtaken: bool


def wait_for(what: str, happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while not happened():
        if time.monotonic() > deadline:
            # At once, since other drills may go on for minutes.
            print(f"gave up waiting for {what}:\n{as_root('squeue', '--long')}{as_root('sinfo', '-R')}", flush=True)
            sys.exit(1)
        time.sleep(0.2)


def gres() -> list[str]:
    return ["--gres=gpu:1"] if (FOLDER / "gpu").read_text() else []


def kernel_log_of(node: str) -> Path:
    return FOLDER / f"nodes/{node}/state/root/dev/kmsg"


def make_up_kernel_logs() -> None:
    for node in (FOLDER / "nodes").iterdir():
        log = kernel_log_of(node.name)
        log.parent.mkdir(parents=True)
        open_to_all(log)
    (FOLDER / "etc/sanity-check.conf.d/60-logs.conf").write_text(f'sysroot = "{FOLDER}/state/root";')


def submit(partition: str, script: str, *options: str) -> str:
    """`options` may end in more components."""
    path = write_script(FOLDER / f"home/{partition}.sh", script)
    common = ["--parsable", f"--partition={partition}", "--exclusive", *gres()]
    return cluster("run", "--", "sbatch", *common, *options, str(path)).strip()


def prologs_of(job: str, restart: int) -> dict[str, float]:
    """When each node's Prolog began. The first is taken for the allocation, which not every Slurm logs."""
    lines = re.findall(rf"(?m)^{job} {restart} (\S+) (\S+)$", (FOLDER / "prologs").read_text())
    return {node: float(when) for node, when in lines}


def run_drill(lane: int, stage: str, kind: str) -> Drill:
    partition, bad = f"lane{lane}", f"n{4 * lane + 2}"
    fault, checks = STAGES[stage]
    cluster("fault", bad, *fault)
    shape = {
        "plain": ["--nodes=3"],
        "array": ["--nodes=3", "--array=0"],
        "expedite": ["--nodes=3", "--requeue=expedite"],
        "heterogeneous": ["--nodes=3", ":", "--partition=other", *gres()],
    }[kind]
    # The drill's lost GPU does not count against a job that has none, so that one loses an adapter.
    log = kernel_log_of(bad)
    harm = "true" if gres() else f'echo "4,$(wc -l <{log}),1000000,-;{ADAPTER_LOST}" >>{log}'
    script = f'[ "$SLURM_RESTART_COUNT" ] || {{ {harm}; exit 1; }}; scontrol show hostnames >"ran-$SLURM_JOB_ID"'
    job = submit(partition, script, *checks, *shape)
    drain = rf"node ({bad}) reason set to: .*job {job}\)"
    wait_for(f"{bad} to be drained", lambda: log_of(drain))
    wait_for(f"job {job} to be requeued", lambda: log_of(rf"set priority to \d+ for JobId=({job})(?!\d)"))
    later = submit(partition, "true", "--time=1")
    wait_for(f"job {job} to run", (FOLDER / f"home/ran-{job}").exists)
    wait_for(f"{partition} to empty", lambda: not as_root("squeue", "--noheader", f"--partition={partition}"))
    as_root("scontrol", "update", f"NodeName={bad}", "State=RESUME")
    states = ["sinfo", "--noheader", f"--partition={partition}", "--format=%T"]
    wait_for(f"{bad} to answer again", lambda: as_root(*states) == "idle\n")

    prologs = prologs_of(job, 1)
    nodes = set((FOLDER / f"home/ran-{job}").read_text().split())
    again = min(prologs.values())
    overtaken = min(prologs_of(later, 0).values()) < again
    return Drill(stage, again - log_of(drain)[0][0], len(nodes - set(prologs)), overtaken)


def time_plain_requeue() -> float:
    job = submit("plain", '[ "$SLURM_RESTART_COUNT" ] || { touch begun; sleep 600; }')
    wait_for("the plain job to start", (FOLDER / "home/begun").exists)
    requeued = time.time()
    as_root("scontrol", "requeue", job)
    wait_for("the plain job to start again", lambda: prologs_of(job, 1))
    return min(prologs_of(job, 1).values()) - requeued


def start_cluster(lanes: int, kind: str) -> None:
    """The last two nodes are for the plain job and for a second component. Each Prolog first notes that it runs."""
    lines = [f"PartitionName=lane{lane} Nodes=n[{4 * lane + 1}-{4 * lane + 4}]" for lane in range(lanes)]
    lines.append(f"PartitionName=plain Nodes=n{4 * lanes + 1}")
    lines.append(f"PartitionName=other Nodes=n{4 * lanes + 2}")
    if kind == "expedite":
        lines.append("SlurmctldParameters=enable_expedited_requeue")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "slurm.conf").write_text("\n".join(lines))
        Path(folder, "site").write_text(SITE)
        options = ["--default-timers", "--slurm", folder, "--config", f"{folder}/site"]
        cluster("up", "--nodes", str(4 * lanes + 2), *options)
    if not gres():
        make_up_kernel_logs()
    prolog = FOLDER / "libexec/sanity-check/prolog"
    ours = prolog.rename(prolog.with_suffix(".ours"))
    note = 'echo "$SLURM_JOB_ID ${SLURM_JOB_RESTART_COUNT:-0} $SLURMD_NODENAME $EPOCHREALTIME"'
    write_script(prolog, f"{note} >>{open_to_all(FOLDER / 'prologs')}\nexec {ours}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timed", type=int, default=20)
    parser.add_argument("--drills", type=int, default=200, help="in all")
    parser.add_argument("--lanes", type=int, default=6, help="how many of the untimed drills run at once")
    parser.add_argument("--kind", choices=["plain", "array", "expedite", "heterogeneous"], default="plain")
    options = parser.parse_args()
    untimed = max(0, options.drills - options.timed)
    lanes = options.lanes if untimed else 1

    def run_drills(lane: int, numbers: range) -> list[Drill]:
        return [run_drill(lane, list(STAGES)[(lane + i) % len(STAGES)], options.kind) for i, _ in enumerate(numbers)]

    try:
        start_cluster(lanes, options.kind)
        print(as_root("sinfo", "--version"), end="")
        with ThreadPoolExecutor(lanes) as pool:
            plain = pool.submit(time_plain_requeue)
            timed = run_drills(0, range(options.timed))
            plain_seconds = plain.result()
            rest = pool.map(run_drills, range(lanes), [range(lane, untimed, lanes) for lane in range(lanes)])
            drills = timed + [drill for lane in rest for drill in lane]
    finally:
        cluster("down")

    median = statistics.median(drill.seconds for drill in timed)
    for stage in STAGES:
        if seconds := [drill.seconds for drill in timed if drill.stage == stage]:
            print(f"from the {stage}: median {statistics.median(seconds):.1f} s, at most {max(seconds):.1f}")
    print(f"{len(timed)} drills: median {median:.1f} s from verdict to allocation")
    print(f"a plain requeue: {plain_seconds:.0f} s, {plain_seconds / median:.0f} times as long")
    skipped, overtaken = sum(drill.skipped_prologs for drill in drills), sum(drill.overtaken for drill in drills)
    print(f"{len(drills)} drills: {skipped} Prologs skipped, {overtaken} later jobs got ahead")
    return 0 if median <= MOST_MEDIAN_SECONDS and skipped == overtaken == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
