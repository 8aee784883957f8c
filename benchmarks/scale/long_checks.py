#!/usr/bin/env python3
"""How long a job on two nodes waits for megatron, and for all of `full`, on a throwaway cluster. Run it as root."""

import sys

from throwaway import cluster, delay_of, output_of, run_checked_job

MOST_SECONDS = {"megatron": 10, "full": 60}


def main() -> int:
    met = True
    cluster("up", "--nodes", "2")
    try:
        for checks, most in MOST_SECONDS.items():
            job = run_checked_job(2, checks)
            print(output_of(job), end="")
            print(f"{checks} delays the script by {delay_of(job):.1f} s", flush=True)
            met = met and delay_of(job) <= most
    finally:
        cluster("down")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
