#!/usr/bin/env python3
"""Times `sanity-check nodes` on 2,000 nodes with 30 days of history, and exits 1 if it takes 2 s or more.

The history writer records three nodes with 8 GPUs, of which one is drained thrice. The others get copies under
their own names. A script stands in for sinfo, and everything is on a local disk. Last, every node is given a month
in which enforcing would have drained it at each job, as under a wrong floor.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

MAX_SECONDS = 2
DAYS = 30
JOBS_PER_DAY = 4
STREAM = 19
DRAINED_EVERY = 20
FIGURES = {
    "gemm": "tflops",
    "launch": "launches_per_ms",
    "memory": "gb_per_s",
    "pcie": "gb_per_s",
    "nvlink": "gb_per_s",
}
COUNTERS = ("ecc_uncorrected", "sram_uncorrected", "sram_threshold_exceeded", "remapped_rows", "remap_pending",
            "remap_failed", "pcie_replays", "nvlink_errors", "nvlink_recoveries")  # fmt: skip
FACTS = {"model": "NVIDIA H100 80GB HBM3", "serial": "1654321098765", "vbios": "96.00.74.00.01",
         "inforom": "G520.0200.00.05", "gsp_firmware": "580.65.06", "driver": "580.65.06"}  # fmt: skip

Json = dict[str, Any]


def measurements(node: str, job: int, compute: bool) -> list[Json]:
    readings: list[Json] = [{"subject": "node", "facts": {"boot": "1"}}]
    found: list[Json] = [{"check": "gpu", "node": node, "outcome": "verified", "readings": readings}]
    for index in range(8):
        identity = {"uuid": f"GPU-{node}-8f2c-41d7-9be0-52a1c6e0d4b{index}", "bus_id": f"0000:{index}b:00.0"}
        numbers = dict.fromkeys(COUNTERS, 0) | {"ecc_corrected": job}
        readings.append({"subject": f"gpu{index}", "facts": FACTS | identity, "numbers": numbers})
        device = {"kind": "cuda", "label": f"gpu{index}", "model": FACTS["model"]} | identity
        common = {"node": node, "device": device, "outcome": "verified", "workload": "bf16 8192, cuBLASLt 13"}
        if compute:
            found += [common | {"check": check, "figures": {key: 650 + 15 * index}} for check, key in FIGURES.items()]
    return found


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def configure(root: Path, host: str) -> Path:
    (root / host).mkdir()
    config = root / host / "sanity-check.conf"
    config.write_text(f'state_dir = "{root / host}"; shared_dir = "{root}/shared"; slurm = {{ bin_dir = "{root}"; }};')
    return config


def live_a_month(writer: Path, root: Path, node: str) -> None:
    environment = {"SLURM_CONF": str(configure(root, node).with_name("slurm.conf"))}
    jobs = DAYS * JOBS_PER_DAY
    cpu: dict[str, list[float]] = {"prolog": [], "epilog": []}
    now = int(time.time())
    # The month ends in a stream of short jobs, which is what the writer is timed on.
    for job in range(1, jobs + STREAM + 1):
        start = now - max(jobs - job, 0) * 86_400 // JOBS_PER_DAY
        for stage, samples in cpu.items():
            record: Json = {"format": 1, "job": job, "stage": stage, "node": node, "time": start}
            record |= {"user": f"user{job % 20}", "measurements": measurements(node, job, stage == "prolog")}
            slow = {"check": "gemm", "node": node, "device": "gpu3", "verdict": "slow", "summary": "slow"}
            if node == "offender" and stage == "prolog" and job % (jobs // 3) == 0:
                record |= {"drained": [node], "findings": [slow]}
            if node == "watched" and stage == "prolog":
                record |= {"would_drain": [node], "findings": [slow]}
            before = children_cpu()
            subprocess.run([writer], input=json.dumps(record), text=True, env=environment, check=True)
            samples.append(children_cpu() - before)
    prolog, epilog = (1000 * statistics.median(samples[jobs:]) for samples in cpu.values())
    publishing = 1000 * statistics.median(cpu["prolog"][:jobs])
    size = (root / node / "history.db").stat().st_size // 1024
    print(f"writer: CPU {prolog:.1f} ms after a prolog, {epilog:.1f} after an epilog, {publishing:.1f} to publish")
    print(f"history.db of the {node} node: {size} KiB")


def multiply(root: Path, count: int) -> None:
    nodes = root / "shared/nodes"
    rows = []
    for index in range(count):
        model = "healthy" if index % DRAINED_EVERY else "offender"
        node = f"n{index:04}"
        (nodes / node).mkdir()
        for file in (nodes / model).iterdir():
            (nodes / node / file.name).write_text(file.read_text().replace(model, node))
        state = "idle\x1fnone" if index % DRAINED_EVERY else "idle+drain\x1fsanity: gemm gpu3 slow"
        rows.append(f"{node}\x1f{int(time.time())}\x1funknown\x1f{state}\x1f\n")
    (root / "sinfo").write_text(f"#!/bin/sh\ncat <<END\n{''.join(rows)}END\n")
    (root / "sinfo").chmod(0o755)


def observe_everywhere(root: Path) -> None:
    incidents = list((root / "shared/nodes/watched").glob("*.observed.*"))
    for folder in (root / "shared/nodes").glob("n*"):
        for incident in incidents:
            (folder / incident.name).hardlink_to(incident)


def timed(command: list[Any], title: str) -> tuple[float, bytes]:
    walls, before = [], children_cpu()
    for _ in range(5):
        start = time.perf_counter()
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        walls.append(time.perf_counter() - start)
    wall, cpu = statistics.median(walls), (children_cpu() - before) / len(walls)
    print(f"{title:<20} median {wall:.2f} s, slowest {max(walls):.2f} s, {cpu:.2f} s of CPU")
    return wall, output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--nodes", type=int, default=2000)
    options = parser.parse_args()
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for node in ("healthy", "offender", "watched"):
            live_a_month(options.build / "libexec/sanity-check/history-writer", root, node)
        multiply(root, options.nodes)
        command = [options.build / "bin/sanity-check", "--config", configure(root, "login")]
        for words in (["nodes"], ["history", "n0000"], ["nodes", "--json"]):
            wall, output = timed([*command, *words], " ".join(words))
            missed |= wall >= MAX_SECONDS
        observe_everywhere(root)
        if timed([*command, "nodes"], "nodes, all observed")[1].count(b"  observed: ") != options.nodes:
            sys.exit("not every observed node is listed")
    report = json.loads(output)
    with_evidence = sum(drained["evidence"] is not None for drained in report["drained"])
    if report["notes"] or not report["slowest"] or with_evidence != len(range(0, options.nodes, DRAINED_EVERY)):
        sys.exit("the report is incomplete")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
