"""The exporter's metrics, from their names and help texts in its sources. No one scrape shows them all."""

import re

from .inputs import CHECKOUT
from .markdown import code

# The template's name for each source, by the file that defines its metrics.
SOURCES = {
    "gpus": "GPU",
    "host": "HOST",
    "ports": "PORTS",
    "kernel_log": "KERNEL_LOG",
    "jobs": "JOBS",
    "job_paces": "WATCH",
    "checks": "CHECKS",
    "job_verdicts": "CHECKS",
    "fleet": "FLEET",
    "sampler": "EXPORTER",
}

# The labels besides those of a whole source. tests/e2e/test_monitor.py holds them to real scrapes.
LABELS = {
    "gpu_info": "uuid model bus_id serial driver",
    "gpu_clock_event": "reason",
    "gpu_ecc_errors_total": "kind",
    "gpu_nvlink_bytes_total": "direction",
    "gpu_pcie_bytes_per_second": "direction",
    "node_cpu_seconds_total": "mode",
    "port_bytes_total": "direction",
    "port_errors_total": "kind",
    "kernel_events_total": "code address gpu verdict",
    "gpu_job_info": "gpu",
    "job_stall_duration_seconds": "rank kind",
    "job_straggler_cost_ratio": "rank cause",
    "job_straggler_lost_gpu_seconds": "rank cause",
    "job_straggler_slowness_ratio": "rank cause",
    "check_duration_seconds": "check",
    "check_figure": "check device stage unit",
    "check_timestamp_seconds": "check device stage",
    "check_verdict_info": "check device stage verdict",
    "stage_duration_seconds": "stage",
    "stage_runs_total": "stage verdict",
    "stage_start_timestamp_seconds": "stage verdict slurm_job restart blamed",
    "job_verdicts_total": "cause",
    "job_verdict_timestamp_seconds": "slurm_job restart cause nodes evidence advice",
    "slurm_node_info": "state",
    "drain_timestamp_seconds": "by reason",
    "monitor_info": "version",
    "monitor_failure_info": "source error",
    "monitor_source_duration_seconds": "source",
    "monitor_source_up": "source",
}


def describe(name: str, help_text: str) -> str:
    labels = "{" + ",".join(LABELS[name].split()) + "}" if name in LABELS else ""
    return f"- {code(f'sanity_{name}{labels}')}: {help_text}"


def parts() -> dict[str, str]:
    lines: dict[str, list[str]] = {source: [] for source in SOURCES.values()}
    for file in sorted(CHECKOUT.glob("tools/monitor/exporter/*.[ch]pp")):
        text = file.read_text("utf-8")
        found = re.findall(r'"sanity_(\w+)",\s*"([^"]+)"\s*[,}]', text)
        if len(found) != text.count('"sanity_') or (found and file.stem not in SOURCES):
            raise ValueError(f"cannot place every metric of {file}")
        for metric in found:
            lines[SOURCES[file.stem]].append(describe(*metric))
    return {source: "\n".join(described) for source, described in lines.items()}
