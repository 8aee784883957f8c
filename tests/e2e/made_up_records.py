"""A month of job records from 8-GPU nodes that do not exist, at a site that only observes.

As a script: made_up_records.py FOLDER NODES JOBS writes them, and prints the configuration's path.
"""

import json
import random
import sys
import time
from pathlib import Path

MODEL = "NVIDIA H100 80GB HBM3"
# The figure's key, its median, and how far GPUs differ.
FIGURES = {"gemm": ("tflops", 716, 0.012), "memory": ("gb_per_s", 3050, 0.004)}
BAD_EVERY = 250
BLIND_EVERY = 400


def node_names(count):
    return [f"gpu{number:04}" for number in range(1, count + 1)]


def slow_nodes(names):
    return names[1::BAD_EVERY]


def prolog(node, slow, blind, chance):
    measurements, findings = [], []
    own = random.Random(node)
    for check, (key, median, spread) in FIGURES.items():
        for index in range(8):
            value = round(median * own.gauss(1, spread) * chance.gauss(1, 0.003), 1)
            about = {"check": check, "node": node}
            finding = about | {"device": f"gpu{index}", "verdict": "pass"}
            if check == "memory" and blind:
                findings.append(finding | {"verdict": "inconclusive", "reason": "checker-error", "detail": "<b>no</b>"})
                continue
            if check == "gemm" and slow and index == 3:
                value = round(value * own.uniform(0.55, 0.8), 1)
                finding |= {"verdict": "slow", "reason": "slow", "detail": f"{value:.0f} TFLOP/s, peers {median}"}
            device = {"kind": "cuda", "label": f"gpu{index}", "model": MODEL}
            workload = "bf16 8192" if check == "gemm" else ""
            measurements.append(
                about | {"device": device, "outcome": "verified", "figures": {key: value}, "workload": workload}
            )
            findings.append(finding | {"value": value})
    failed = {"reason": f"{node}: gemm gpu3 slow", "would_drain": [node], "would_do": "requeued"} if slow else {}
    seconds = chance.uniform(1.2, 1.7)
    return {"stage": "prolog", "seconds": seconds, "measurements": measurements, "findings": findings} | failed


def gate(chance):
    finding = {"check": "allreduce", "verdict": "pass", "value": chance.gauss(372, 6), "transport": "rdma"}
    return {"stage": "gate", "seconds": chance.uniform(2.5, 4), "findings": [finding]}


def write_site(folder, count, jobs):
    """Each job has two nodes. Returns the path of the site's configuration."""
    names, chance, now = node_names(count), random.Random(1), int(time.time())
    slow, blind = set(slow_nodes(names)), set(names[2::BLIND_EVERY])
    for job in range(1, jobs + 1):
        nodes = [names[(2 * job + place) % count] for place in range(2)]
        records = [(node, prolog(node, node in slow, node in blind, chance)) for node in nodes]
        for node, record in [*records, (nodes[0], gate(chance))]:
            record |= {"format": 1, "job": job, "node": node, "time": now - 29 * 86_400 * (jobs - job) // jobs}
            files = {"jobs": json.dumps(record)} | ({"failed": "true"} if "reason" in record else {})
            for kind, text in files.items():
                path = folder / "shared" / kind / str(job) / f"0.{record['stage']}.{node}.json"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
    for node in names:
        (folder / "shared/nodes" / node).mkdir(parents=True)
    config = folder / "sanity-check.conf"
    config.write_text(
        f'shared_dir = "{folder}/shared"; slurm = {{ bin_dir = "{folder}"; }}; policy = {{ mode = "observe"; }};\n'
    )
    return config


if __name__ == "__main__":
    print(write_site(Path(sys.argv[1]).resolve(), int(sys.argv[2]), int(sys.argv[3])))
