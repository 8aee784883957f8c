#!/usr/bin/env python3
"""How much of a job's memory each check takes on one node, on a throwaway cluster. Run it as root.

It samples the worker's anonymous and shared memory, which the kernel cannot reclaim without swap.
"""

import contextlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from throwaway import FOLDER, cluster, delay_of, run_job

CHECKS = (
    "gemm,launch,memory,pcie,sdc",
    "overlap",
    "connectivity,allreduce,allgather,alltoall,rails",
    "multi-allreduce",
    "minigpt",
    "megatron",
    "resnet",
    "burn",
    "storage",
)


def largest_worker_mebibytes() -> int:
    sizes = [0]
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if re.match(rf"{FOLDER}/libexec/sanity-check/(worker|collective)-", (process / "cmdline").read_text()):
                kibibytes = re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", (process / "status").read_text())
                sizes.append(sum(map(int, kibibytes)) >> 10)
    return max(sizes)


def peak_mebibytes(checks: str) -> int:
    options = (f"--sanity-check={checks}", "--sanity-check-on-fail=stop", "--sanity-check-set=burn.seconds=5")
    peak = 0
    with ThreadPoolExecutor() as pool:
        job = pool.submit(run_job, 2, *options)
        while not job.done():
            peak = max(peak, largest_worker_mebibytes())
            time.sleep(0.01)
    delay_of(job.result())
    return peak


def main() -> None:
    cluster("up", "--nodes", "2")
    try:
        for checks in CHECKS:
            print(f"{peak_mebibytes(checks):5} MiB  {checks}", flush=True)
    finally:
        cluster("down")


if __name__ == "__main__":
    main()
