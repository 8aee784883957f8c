"""scripts/cluster, and its jobs, for the benchmarks that need Slurm."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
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


def log_of(pattern: str) -> list[tuple[float, str]]:
    """Each time that slurmctld logged a match, in seconds since 1970, with the pattern's group."""
    found = re.compile(pattern).search
    lines = (FOLDER / "log/slurmctld.log").read_text().splitlines()
    matches = ((line[1 : line.index("]")], match[1]) for line in lines if (match := found(line)))
    return [(datetime.fromisoformat(stamp).timestamp(), key) for stamp, key in matches]


def logged(pattern: str) -> dict[str, float]:
    """The first of those times for each value of the group."""
    return {key: when for when, key in reversed(log_of(pattern))}


def allocations() -> dict[str, float]:
    return logged(r"(?:Allocate|Started) JobId=(\d+)")


def write_script(path: Path, text: str) -> Path:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)
    return path


def open_to_all(path: Path) -> Path:
    path.touch()
    path.chmod(0o666)
    return path


def wrap_slurm_commands(script: Callable[[str], str]) -> None:
    """Points slurm.bin_dir at the scripts that the function writes for each command's name."""
    for name in ("scancel", "scontrol", "sinfo", "squeue", "srun"):
        write_script(FOLDER / "wrapped" / name, script(name))
    (FOLDER / "etc/sanity-check.conf.d/60-wrap.conf").write_text(f'slurm = {{ bin_dir = "{FOLDER}/wrapped"; }};')


def set_hooks(**hooks: Path) -> None:
    """Puts these in the place of slurm.conf's Prolog, Epilog and the like."""
    conf = FOLDER / "etc/slurm.conf"
    others = re.sub(r"(?m)^(Task)?(Prolog|Epilog)=.*$", "", conf.read_text())
    conf.write_text(others + "".join(f"{name}={path}\n" for name, path in hooks.items()))
    as_root("scontrol", "reconfigure")


def uninstall() -> None:
    (FOLDER / "etc/plugstack.conf").write_text("")
    set_hooks()


def run_job(nodes: int, *options: str, before: str = ":") -> str:
    """Runs a job that prints the time, after the given command, and waits for it."""
    gres = ["--gres=gpu:1"] if (FOLDER / "gpu").read_text() else []
    wrap = f"--wrap={before}; date +%s.%N"
    job = cluster("run", "--", "sbatch", "--parsable", f"--nodes={nodes}", *gres, *options, wrap).strip()
    while as_root("squeue", "--noheader"):
        time.sleep(0.5)
    return job


def run_checked_job(nodes: int, checks: str = "gemm,allreduce") -> str:
    return run_job(nodes, f"--sanity-check={checks}", "--sanity-check-on-fail=stop")


def output_of(job: str) -> str:
    return (FOLDER / f"home/slurm-{job}.out").read_text()


def delay_of(job: str) -> float:
    """Seconds from its allocation to the time that it printed. Any checks must have passed."""
    *summary, started = output_of(job).splitlines()
    if summary and not summary[0].startswith("sanity-check: passed "):
        sys.exit(f"a healthy job did not pass:\n{output_of(job)}")
    return float(started) - allocations()[job]
