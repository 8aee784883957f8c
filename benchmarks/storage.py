#!/usr/bin/env python3
"""Measures the storage check against fio on the same pattern, and exits 1 if they are more than 10% apart.

The two take turns. Each writes with direct I/O in blocks of 4 MiB, syncs, and reads back.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

STREAMS = 4
Rates = dict[str, float]  # GB/s, of "write" and "read"


def report_of(command: list[str]) -> Any:
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    if not done.stdout.startswith("{"):
        sys.exit(f"{command[0]} exited {done.returncode}: {done.stderr.strip() or done.stdout.strip()}")
    return json.loads(done.stdout)


def run_check(build: Path, folder: Path, mebibytes: int) -> Rates:
    config = folder / "sanity-check.conf"
    config.write_text(f"storage_dir = {json.dumps(str(folder), ensure_ascii=False)};")
    settings = f"--set=storage.size={mebibytes}M,storage.streams={STREAMS},storage.rounds=1,storage.files=1"
    command = [str(build / "bin/sanity-check"), "run", "--checks=storage", "--device=cpu", "--json"]
    found = report_of([*command, f"--config={config}", settings])["measurements"][0]
    if found["outcome"] != "verified":
        sys.exit(f"the check ended as {found['outcome']}: {found['detail']}")
    return {"write": found["figures"]["gb_per_s"], "read": found["figures"]["read_gb_per_s"]}


def run_fio(fio: Path, folder: Path, mebibytes: int) -> Rates:
    """New files that grow as they are written, and all bytes over the time of the slowest stream."""
    pattern = ["--bs=4M", "--direct=1", "--ioengine=psync", "--fallocate=none", "--create_on_open=1", "--end_fsync=1"]
    # Its buffers are on huge pages, as the check's are, so that both make requests of the same size.
    program = ["env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1", str(fio), f"--iomem_align={2 << 20}"]
    rates = {}
    with tempfile.TemporaryDirectory(dir=folder) as files:
        job = ["--name=rank", f"--directory={files}", f"--numjobs={STREAMS}", f"--size={mebibytes // STREAMS}M"]
        for way in ("write", "read"):
            streams = report_of([*program, "--output-format=json", *job, *pattern, f"--rw={way}"])["jobs"]
            milliseconds = max(stream[way]["runtime"] for stream in streams)
            rates[way] = sum(stream[way]["io_bytes"] for stream in streams) / milliseconds / 1e6
    return rates


def agree(way: str, checks: list[Rates], fios: list[Rates]) -> bool:
    medians = []
    for name, runs in (("sanity-check", checks), ("fio", fios)):
        rates = [run[way] for run in runs]
        medians.append(statistics.median(rates))
        print(f"{way:<6}{name:<14}{medians[-1]:6.3f} GB/s ({min(rates):.3f} to {max(rates):.3f})")
    percent = 100 * medians[0] / medians[1]
    met = 90 <= percent <= 110
    print(f"{way:<6}{percent:.1f}% of fio's median; 90% to 110%: {'met' if met else 'MISSED'}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fio", type=Path, help="its program")
    parser.add_argument("folder", type=Path, help="on the file system to measure")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--mebibytes", type=int, default=1024, help="of one checkpoint")
    options = parser.parse_args()
    if options.runs < 1 or options.mebibytes < 1 or options.mebibytes % (4 * STREAMS):
        parser.error(f"it takes at least one run, and a multiple of {4 * STREAMS} MiB")
    for program in (options.fio, options.build / "bin/sanity-check"):
        if not shutil.which(program):
            parser.error(f"{program} is no program")
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is no folder")

    # They alternate, to share any drift.
    checks, fios = [], []
    with tempfile.TemporaryDirectory(dir=options.folder.resolve()) as folder:
        for _ in range(options.runs):
            fios.append(run_fio(options.fio, Path(folder), options.mebibytes))
            checks.append(run_check(options.build, Path(folder), options.mebibytes))
    met = [agree(way, checks, fios) for way in ("write", "read")]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
