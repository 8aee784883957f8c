"""scripts/cluster, for the benchmarks that need Slurm."""

import os
import re
import subprocess
from datetime import datetime
from pathlib import Path

CLUSTER = Path(__file__).resolve().parents[2] / "scripts/cluster"
FOLDER = Path(f"/var/tmp/sanity-check-benchmark-{os.getpid()}")


def cluster(*arguments: str) -> str:
    environment = os.environ | {"SANITY_CLUSTER_DIR": str(FOLDER)}
    folder = FOLDER / "home" if arguments[0] == "run" else "/"
    return subprocess.run(
        [CLUSTER, *arguments], env=environment, cwd=folder, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def as_root(*command: str) -> str:
    return cluster("run", "--root", "--", *command)


def logged(pattern: str) -> dict[str, float]:
    """When slurmctld first logged a match, in seconds since 1970, by the pattern's group."""
    matches = re.findall(rf"\[(\S+)\] .*{pattern}", (FOLDER / "log/slurmctld.log").read_text())
    return {key: datetime.fromisoformat(stamp).timestamp() for stamp, key in reversed(matches)}


def allocations() -> dict[str, float]:
    return logged(r"(?:Allocate|Started) JobId=(\d+)")
