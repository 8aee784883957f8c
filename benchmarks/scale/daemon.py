#!/usr/bin/env python3
"""What sanity-checkd costs, and how soon it acts, on a throwaway cluster with Slurm's default timers. Run it as root.

The cost is that of one node's daemon with all that it starts, beside a healthy job of two nodes. Then fatal events are
written to a node's kernel log in the middle of a job, and nodes lose power under jobs that asked to be restarted.
Exits 1 if a target is missed.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from throwaway import FOLDER, as_root, cluster, log_of, open_to_all, wrap_slurm_commands

MOST_CORE_PERCENT, MOST_MEGABYTES, MOST_DRAIN_SECONDS, MOST_NOTICE_SECONDS = 0.1, 50, 1, 10
ADAPTER_LOST = "mlx5_core 0000:3b:00.0: poll_health:812:(pid 0): device's health compromised - reached miss count"


def wait_for(what: str, happened: Callable[[], object], pause: float = 0.1) -> float:
    deadline = time.monotonic() + 200
    while not happened():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}:\n{as_root('squeue', '--long')}{as_root('sinfo', '-R')}")
        time.sleep(pause)
    return time.time()


def start_job(nodes: int, *options: str) -> str:
    gres = ["--gres=gpu:1"] if (FOLDER / "gpu").read_text() else []
    wrap = "--wrap=date +%s.%N >>starts-$SLURM_JOB_ID; srun sleep 3000"
    job = cluster("run", "--", "sbatch", "--parsable", f"--nodes={nodes}", *gres, *options, wrap).strip()
    wait_for("the script", lambda: starts_of(job))
    return job


def starts_of(job: str) -> list[float]:
    path = FOLDER / f"home/starts-{job}"
    return [float(line) for line in path.read_text().split()] if path.exists() else []


def daemon_on(node: str) -> list[Path]:
    """The folders in /proc of the daemon and its children."""
    pid = (FOLDER / f"run/{node}.checkd.pid").read_text().strip()
    children = subprocess.run(["pgrep", "--parent", pid], capture_output=True, text=True, check=False).stdout
    return [Path("/proc", each) for each in (pid, *children.split())]


def name_of(process: Path) -> str:
    with suppress(OSError):
        return (process / "comm").read_text().strip()
    return ""


def lasting(node: str) -> dict[str, Path]:
    return {name_of(process): process for process in daemon_on(node) if name_of(process) not in {"stage", ""}}


def cpu_seconds(node: str) -> dict[str, float]:
    """Of each lasting process to the nanosecond, and of the looks that have ended to the kernel's tick."""
    processes = lasting(node)
    seconds = {
        name: sum(int(path.read_text().split()[0]) for path in process.glob("task/*/schedstat")) / 1e9
        for name, process in processes.items()
    }
    fields = (processes["sanity-checkd"] / "stat").read_text().split()
    return seconds | {"looks": (int(fields[15]) + int(fields[16])) / 100}


def megabytes(process: Path, kind: str) -> float:
    return int(re.findall(rf"^{kind}: +(\d+)", (process / "smaps_rollup").read_text(), re.M)[0]) * 1024 / 1e6


def measure_cost(seconds: int) -> bool:
    calls = open_to_all(FOLDER / "log/calls")
    wrap_slurm_commands(lambda name: f'echo {name} >>{calls}; exec {shutil.which(name)} "$@"')
    job = start_job(2)
    time.sleep(10)
    before = cpu_seconds("n1")
    time.sleep(seconds)
    percents = {name: (spent - before.get(name, 0)) / seconds * 100 for name, spent in cpu_seconds("n1").items()}
    resident = {name: megabytes(process, "Rss") for name, process in lasting("n1").items()}
    for name, percent in percents.items():
        print(
            f"{name:14} {percent:.3f}% of a core" + (f", {resident[name]:.1f} MB resident" if name in resident else "")
        )
    count = len(calls.read_text().split())
    share, size = sum(percents.values()), sum(resident.values())
    print(f"in all, over {seconds} s: {share:.3f}% of a core, {size:.1f} MB, {count} calls to Slurm")
    as_root("scancel", job)
    (FOLDER / "etc/sanity-check.conf.d/60-wrap.conf").unlink()
    return share < MOST_CORE_PERCENT and size < MOST_MEGABYTES and count == 0


def drains_of(node: str) -> list[float]:
    return [when for when, _ in log_of(rf"update_node: node ({node}) state set to DRAIN")]


def time_drain(log: Path, sequence: int) -> float:
    earlier = len(drains_of("n1"))
    # The daemon allows one look for a fatal event in each 10 s, once it has taken ten.
    time.sleep(10.1 if sequence >= 9 else 0.6)
    with log.open("a") as stream:
        stream.write(f"3,{sequence},1,-;{ADAPTER_LOST}\n")
    written = time.time()
    wait_for("the drain", lambda: len(drains_of("n1")) > earlier)
    wait_for("the look to end", lambda: "stage" not in map(name_of, daemon_on("n1")))
    as_root("scontrol", "update", "NodeName=n1", "State=RESUME")
    return drains_of("n1")[-1] - written


def measure_drains(count: int) -> bool:
    for state in FOLDER.glob("nodes/*/state"):
        (state / "root/dev").mkdir(parents=True)
        (state / "root/dev/kmsg").touch()
    (FOLDER / "etc/sanity-check.conf.d/60-log.conf").write_text(
        f'sysroot = "{FOLDER}/state/root"; policy = {{ default_checks = ["kernel-log"]; '
        "brake = { max_nodes = 1000; max_percent = 100; }; };"
    )
    cluster("daemon", "start")
    job = start_job(1, "--nodelist=n1")
    seconds = [time_drain(FOLDER / "nodes/n1/state/root/dev/kmsg", sequence) for sequence in range(count)]
    median = statistics.median(seconds)
    print(f"from a fatal event to the drain, {count} times: median {median:.2f} s, slowest {max(seconds):.2f} s")
    as_root("scancel", job)
    return max(seconds) < MOST_DRAIN_SECONDS


def time_death(dead: str, watcher: str) -> float:
    wait_for("idle nodes", lambda: as_root("sinfo", "--noheader", "--format=%T") == "idle\n", 1)
    job = start_job(3, "--sanity-check-watch=restart")
    time.sleep(3)
    died = time.time()
    cluster("fault", dead, "power-cut")
    inquiry = ["pgrep", "--parent", lasting(watcher)["daemon-peers"].name, "--full", f"stage silent {job} {dead}"]
    noticed = wait_for("the alarm", lambda: subprocess.run(inquiry, capture_output=True, check=False).stdout) - died
    wait_for("the restart", lambda: len(starts_of(job)) > 1)
    print(
        f"{dead} loses power: noticed after {noticed:.1f} s, drained after {drains_of(dead)[-1] - died:.1f} s, "
        f"and the script runs again after {starts_of(job)[1] - died:.1f} s"
    )
    as_root("scancel", job)
    cluster("fault", dead, "none")
    as_root("scontrol", "update", f"NodeName={dead}", "State=RESUME")
    return noticed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, default=420, help="for which the cost is measured")
    parser.add_argument("--events", type=int, default=9)
    options = parser.parse_args()
    cluster("up", "--default-timers")
    try:
        met = [measure_cost(options.seconds), measure_drains(options.events)]
        # The second is the job's batch host.
        met.append(max(time_death("n2", "n1"), time_death("n1", "n3")) < MOST_NOTICE_SECONDS)
    finally:
        cluster("down")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
