#!/usr/bin/env python3
"""What the default policy adds to each of a stream of short jobs, on a throwaway cluster. Run it as root.

The same jobs run with and without the plugin, the Prolog and the Epilog. A job's time is from its allocation until its
node is free again, as slurmctld logs them. Exits 1 if a target is missed.
"""

import argparse
import re
import statistics
import sys
import time
from pathlib import Path

from throwaway import FOLDER, allocations, as_root, cluster, logged

MOST_ADDED_MS = 100


def count_slurm_calls() -> Path:
    """Points slurm.bin_dir at scripts that note each call in the returned file."""
    calls = FOLDER / "calls"
    calls.touch(0o666)
    calls.chmod(0o666)
    (FOLDER / "counting").mkdir()
    for name in ("scancel", "scontrol", "sinfo", "squeue", "srun"):
        script = FOLDER / "counting" / name
        script.write_text(f'#!/bin/sh\necho {name} >>{calls}\nexec {name} "$@"\n')
        script.chmod(0o755)
    (FOLDER / "etc/sanity-check.conf.d/60-count.conf").write_text(f'slurm = {{ bin_dir = "{FOLDER}/counting"; }};')
    return calls


def uninstall() -> None:
    (FOLDER / "etc/plugstack.conf").write_text("")
    conf = FOLDER / "etc/slurm.conf"
    conf.write_text(re.sub(r"(?m)^(Prolog|Epilog)=.*$", "", conf.read_text()))
    as_root("scontrol", "reconfigure")


def run_jobs(count: int) -> list[float]:
    """Milliseconds for each job."""
    as_root("scontrol", "setdebug", "debug2")
    earlier = allocations()
    cluster(
        "run", "--", "sh", "-c", f"for i in $(seq {count}); do sbatch -Q --exclusive -o /dev/null --wrap=true; done"
    )
    while as_root("squeue", "--noheader"):
        time.sleep(2)
    freed = logged(r"epilog_complete: JobId=(\d+)")
    # With no Epilog, a job that is gone before slurmd is told to end it gets no such line.
    return [(freed[job] - start) * 1000 for job, start in allocations().items() if job not in earlier and job in freed]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=300)
    count: int = parser.parse_args().jobs
    cluster("up", "--nodes", "1")
    try:
        calls = count_slurm_calls()
        checked = run_jobs(count)
        records = len(list(FOLDER.glob("nodes/n1/state/jobs/*/0.epilog.n1.json")))
        ends = as_root("squeue", "--noheader", "--states=all", "--Format=State,RestartCnt").splitlines()
        clean = sum(line.split() == ["COMPLETED", "0"] for line in ends)
        drained = len(as_root("sinfo", "--noheader", "--list-reasons").splitlines())
        called = len(calls.read_text().splitlines())
        uninstall()
        bare = run_jobs(count)
    finally:
        cluster("down")

    added = statistics.median(checked) - statistics.median(bare)
    print(f"{count} jobs: {records} checked before and after, {clean} completed at their first try")
    print(f"{drained} nodes drained, {called} Slurm commands called")
    print(f"median {statistics.median(checked):.0f} ms against {statistics.median(bare):.0f} ms: {added:.0f} ms added")
    print(f"{len(checked)} and {len(bare)} jobs were timed")
    return 0 if (records, clean, drained, called) == (count, count, 0, 0) and added < MOST_ADDED_MS else 1


if __name__ == "__main__":
    sys.exit(main())
