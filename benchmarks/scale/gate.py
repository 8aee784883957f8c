#!/usr/bin/env python3
"""How long a healthy job waits, and how soon a slow link is drained, on a throwaway cluster. Run it as root.

Both are counted from the job's allocation, under the default policy. Exits 1 if a target is missed.
"""

import statistics
import sys
import time

from throwaway import FOLDER, allocations, as_root, cluster, logged

MOST_DELAY_SECONDS = 8
MOST_SECONDS_TO_DRAIN = 30


def run_job(nodes: int, checks: str = "gemm,allreduce") -> str:
    gres = ["--gres=gpu:1"] if (FOLDER / "etc/gres.conf").exists() else []
    options = ["--parsable", f"--nodes={nodes}", f"--sanity-check={checks}", "--sanity-check-on-fail=stop", *gres]
    job = cluster("run", "--", "sbatch", *options, "--wrap=date +%s.%N").strip()
    while as_root("squeue", "--noheader"):
        time.sleep(0.5)
    return job


def delay_of(job: str) -> float:
    lines = (FOLDER / f"home/slurm-{job}.out").read_text().splitlines()
    if not lines[0].startswith("sanity-check: passed "):
        sys.exit("a healthy job did not pass:\n" + "\n".join(lines))
    return float(lines[-1]) - allocations()[job]


def main() -> int:
    cluster("up")
    try:
        delays = [delay_of(run_job(2)) for _ in range(3)]
        print(f"2 healthy nodes delay the script by {statistics.median(delays):.1f} s (at most {max(delays):.1f})")
        cluster("fault", "n2", "slow-link")
        job = run_job(4)
        print((FOLDER / f"home/slurm-{job}.out").read_text(), end="")
        drains = logged(r"node (\S+) state set to DRAIN")
        if list(drains) != ["n2"]:
            sys.exit(f"n2 alone should have been drained, not {list(drains)}")
        to_drain = drains["n2"] - allocations()[job]
    finally:
        cluster("down")
    print(f"a slow link among 4 nodes is drained after {to_drain:.1f} s")
    return 0 if max(delays) <= MOST_DELAY_SECONDS and to_drain <= MOST_SECONDS_TO_DRAIN else 1


if __name__ == "__main__":
    sys.exit(main())
