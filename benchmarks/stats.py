#!/usr/bin/env python3
"""Times `sanity-check stats` on a made-up year of 2,000 nodes, and exits 1 if a run after the first takes 5 s or more.

It needs root, since the jobs and events are loaded into the slurmdbd of a test cluster. The first run asks sacct for
the whole year, and later ones find the past months in the cache. Our own work is timed with sacct's answers replayed
from files. Each incident has the evidence that the history writer stores for 8 GPUs. A script stands in for sinfo,
and everything is on a local disk.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from fleet import children_cpu, configure, measurements

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.append(str(CHECKOUT / "tests/e2e"))
from made_up_year import MadeUpYear  # type: ignore[import-not-found]  # noqa: E402

MAX_SECONDS = 5
# Each window of the period has a start of its own.
SACCT = "#!/bin/sh\nfor word; do case $word in --starttime=*) answer={root}/answer$word ;; esac; done\n{action}\n"


def evidence(build: Path, root: Path) -> Any:
    slow = {"check": "gemm", "node": "model", "verdict": "slow", "summary": "slow"}
    record = {"format": 1, "job": 1, "stage": "prolog", "node": "model", "time": int(time.time())}
    record |= {"measurements": measurements("model", 1, True), "findings": [slow], "drained": ["model"]}
    environment = {"SLURM_CONF": str(configure(root, "model").with_name("slurm.conf"))}
    writer = build / "libexec/sanity-check/history-writer"
    subprocess.run([writer], input=json.dumps(record), text=True, env=environment, check=True)
    stored = json.loads(next(root.glob("shared/nodes/model/*.drained.*")).read_text())
    shutil.rmtree(root / "shared/nodes/model")
    return stored["measurements"]


def cpu_of_servers(cluster: Path) -> float:
    pids = [(cluster / f"run/{name}.pid").read_text().strip() for name in ("slurmdbd", "mariadbd")]
    ticks = sum(sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) for pid in pids)
    return ticks / os.sysconf("SC_CLK_TCK")


def use_sacct(root: Path, action: str) -> None:
    (root / "sacct").write_text(SACCT.format(root=root, action=action))
    (root / "sacct").chmod(0o755)


def timed(label: str, command: list[Any], cluster: Path, runs: int) -> tuple[float, bytes]:
    walls, own, servers = [], children_cpu(), cpu_of_servers(cluster)
    for _ in range(runs):
        start = time.perf_counter()
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        walls.append(time.perf_counter() - start)
    own, servers = (children_cpu() - own) / runs, (cpu_of_servers(cluster) - servers) / runs
    wall = statistics.median(walls)
    print(
        f"{label:<28} median {wall:.2f} s, slowest {max(walls):.2f} s; CPU {own:.2f} s, and {servers:.2f} s in servers"
    )
    return wall, output


def measure(options: argparse.Namespace, root: Path, cluster: Path) -> bool:
    year = MadeUpYear(options.nodes, 365, int(time.time()), options.jobs)
    year.write_shared_dir(root / "shared", evidence(options.build, root))
    year.write_sinfo(root)
    year.load_accounting(cluster)
    files = list(root.glob("shared/nodes/*/*"))
    print(f"{year.planted['failures']} failures and {year.planted['tries']} tries of jobs;", end=" ")
    print(f"{len(files)} files of {sum(file.stat().st_size for file in files) >> 20} MiB")
    for name in ("sacctmgr", "scontrol"):
        (root / name).symlink_to(str(shutil.which(name)))
    os.environ["XDG_CACHE_HOME"] = str(root / "cache")
    command = [CHECKOUT / "scripts/cluster", "run", "--root", "--", options.build / "bin/sanity-check", "stats"]
    command += ["--config", configure(root, "login")]
    whole_year = [*command, "--since", str(year.start)]

    real = shutil.which("sacct")
    use_sacct(root, f'{real} "$@" >"$answer" && cat "$answer"')
    timed("a year, first run", [*whole_year, "--fresh"], cluster, options.first_runs)
    print(f"sacct printed {sum(answer.stat().st_size for answer in root.glob('answer*')) >> 20} MiB")
    use_sacct(root, 'exec cat "$answer"')
    timed("the same, sacct replayed", [*whole_year, "--fresh"], cluster, 3)

    use_sacct(root, f'exec {real} "$@"')
    timed("30 days", command, cluster, 3)
    slowest = 0.0
    for form in ([], ["--json"], ["--csv"], ["--html"]):
        wall, output = timed(f"a year again {' '.join(form)}", whole_year + form, cluster, 3)
        slowest = max(slowest, wall)
        if form == ["--json"]:
            report = json.loads(output)
            found = (report["failures"]["count"], report["jobs"]["tries"], report["moved"]["tries"])
            if found != (year.planted["failures"], year.planted["tries"], year.planted["moved"]):
                sys.exit("the report does not agree with what was planted")
        if options.keep:
            (options.keep / f"stats.{form[0][2:] if form else 'txt'}").write_bytes(output)
    return slowest < MAX_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=CHECKOUT / "build")
    parser.add_argument("--nodes", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=730_000, help="by default one for each node and day")
    parser.add_argument("--first-runs", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the reports")
    options = parser.parse_args()
    options.build = options.build.resolve()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        root = Path(scratch)
        cluster = root / "cluster"
        os.environ["SANITY_CLUSTER_DIR"] = str(cluster)
        subprocess.run([CHECKOUT / "scripts/cluster", "up", "--nodes", "1", "--bare", "--accounting"], check=True)
        try:
            return 0 if measure(options, root, cluster) else 1
        finally:
            subprocess.run([CHECKOUT / "scripts/cluster", "down"], check=True)


if __name__ == "__main__":
    sys.exit(main())
