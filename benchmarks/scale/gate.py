#!/usr/bin/env python3
"""How long a healthy job waits, and how soon a slow link is drained, on a throwaway cluster. Run it as root.

Both are counted from the job's allocation, under the default policy. Exits 1 if a target is missed.

Nodes that share a GPU take turns in their prologs, so the job waits longer than it would on real nodes.
"""

import statistics
import sys

from throwaway import allocations, cluster, delay_of, logged, output_of, run_checked_job

MOST_DELAY_SECONDS = 2.5
MOST_SECONDS_TO_DRAIN = 30


def main() -> int:
    cluster("up")
    try:
        delays = [delay_of(run_checked_job(2)) for _ in range(3)]
        print(f"2 healthy nodes delay the script by {statistics.median(delays):.2f} s (at most {max(delays):.2f})")
        cluster("fault", "n2", "slow-link")
        job = run_checked_job(4)
        print(output_of(job), end="")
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
