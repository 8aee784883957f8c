#!/usr/bin/env python3
"""How long a job on two nodes waits for megatron, and for all of `full`, on a throwaway cluster. Run it as root."""

import sys

from gate import delay_of, run_job
from throwaway import FOLDER, cluster

MOST_SECONDS = {"megatron": 10, "full": 60}


def main() -> int:
    met = True
    cluster("up", "--nodes", "2")
    try:
        for checks, most in MOST_SECONDS.items():
            job = run_job(2, checks)
            print((FOLDER / f"home/slurm-{job}.out").read_text(), end="")
            print(f"{checks} delays the script by {delay_of(job):.1f} s", flush=True)
            met = met and delay_of(job) <= most
    finally:
        cluster("down")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
