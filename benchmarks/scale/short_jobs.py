#!/usr/bin/env python3
"""What the default policy adds to each of a stream of short jobs, on a throwaway cluster. Run it as root.

The same jobs run with and without the plugin, the Prolog and the Epilog. A job's time is from its allocation until its
node is free again, as slurmctld logs them. Exits 1 if a target is missed.
"""

import argparse
import statistics
import sys
import time

from throwaway import FOLDER, allocations, as_root, cluster, logged, open_to_all, uninstall, wrap_slurm_commands

MOST_ADDED_MS = 100


def run_jobs(count: int) -> list[float]:
    """Milliseconds for each job."""
    as_root("scontrol", "setdebug", "debug2")
    earlier = allocations()
    cluster(
        "run", "--", "sh", "-c", f"for i in $(seq {count}); do sbatch -Q --exclusive -o /dev/null --wrap=true; done"
    )
    while as_root("squeue", "--noheader"):
        time.sleep(2)
    # With no Epilog, a job that is gone before slurmd is told to end it gets only the first of these lines.
    freed = logged(r"_job_complete: JobId=(\d+) done") | logged(r"epilog_complete: JobId=(\d+)")
    return [(freed[job] - start) * 1000 for job, start in allocations().items() if job not in earlier]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=300)
    count: int = parser.parse_args().jobs
    cluster("up", "--nodes", "1")
    try:
        calls = open_to_all(FOLDER / "calls")
        wrap_slurm_commands(lambda name: f'echo {name} >>{calls}\nexec {name} "$@"')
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
    return 0 if (records, clean, drained, called) == (count, count, 0, 0) and added < MOST_ADDED_MS else 1


if __name__ == "__main__":
    sys.exit(main())
