#!/usr/bin/env python3
"""Sets the exporter's values beside nvidia-smi's during a burn, and measures its cost. Exits 1 if a target is missed.

It needs an idle GPU. With --stand-in it measures only the cost, on the eight scripted GPUs of the tests, whose driver
costs nothing.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

MOST_PERCENT = 1
MOST_MEGABYTES = 50
INTERVAL = 10
# The power is a mean over a second, and the exporter's look may be a second old.
SETTLING_SECONDS = 2.5


@dataclass(frozen=True)
class Quantity:
    field: str  # nvidia-smi's name for it, or dmon:N for its GPM metric of that number
    metric: str
    scale: float  # to nvidia-smi's unit
    slack: float  # by which the exporter's median may lie outside of what nvidia-smi saw


QUANTITIES = [
    Quantity("utilization.gpu", "utilization_ratio", 100, 2),
    Quantity("temperature.gpu", "temperature_celsius", 1, 1),
    Quantity("temperature.memory", "memory_temperature_celsius", 1, 1),
    Quantity("clocks.sm", "sm_clock_hertz", 1e-6, 30),
    Quantity("clocks.mem", "memory_clock_hertz", 1e-6, 0.5),
    Quantity("power.draw", "power_watts", 1, 7),
    Quantity("enforced.power.limit", "power_limit_watts", 1, 0.5),
    Quantity("memory.used", "memory_used_bytes", 2**-20, 2),
    Quantity("clocks_throttle_reasons.sw_power_cap", "clock_event power_cap", 1, 0),
    Quantity("clocks_throttle_reasons.hw_slowdown", "clock_event hw_slowdown", 1, 0),
    Quantity("ecc.errors.corrected.volatile.total", "ecc_errors_total corrected", 1, 0),
    Quantity("pcie.link.width.current", "pcie_lanes", 1, 0),
    Quantity("dmon:2", "sm_activity_ratio", 100, 3),
    Quantity("dmon:5", "tensor_activity_ratio", 100, 3),
    Quantity("dmon:10", "memory_activity_ratio", 100, 3),
]
FIELDS = [each.field for each in QUANTITIES if not each.field.startswith("dmon:")]
GPM = [each.field for each in QUANTITIES if each.field not in FIELDS]

Samples = dict[str, list[float]]


def note(samples: Samples, names: list[str], words: list[str]) -> None:
    """What a GPU lacks is no number."""
    for name, word in zip(names, words, strict=False):
        with suppress(ValueError):
            samples[name].append(float({"Active": "1", "Not Active": "0"}.get(word.strip(), word)))


def smi(*options: str) -> str:
    command = ["nvidia-smi", "--id=0", "--format=csv,noheader,nounits", *options]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=5, check=True).stdout.strip()


def contexts() -> tuple[int, float]:
    """The processes that compute on the GPU, and the MiB in use."""
    return len(smi("--query-compute-apps=pid").splitlines()), float(smi("--query-gpu=memory.used"))


@dataclass(frozen=True)
class Exporter:
    pid: int
    url: str

    def scrape(self) -> str:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url, timeout=5) as response:
            return str(response.read().decode())

    def processes(self) -> list[int]:
        """Itself, and then monitor-nvml."""
        found = [self.pid]
        for status in Path("/proc").glob("[0-9]*/status"):
            with suppress(OSError):
                found += [int(status.parent.name)] * (f"\nPPid:\t{self.pid}\n" in status.read_text())
        return found

    def cpu_seconds(self) -> list[float]:
        # As clock_getcpuclockid makes the id. The ticks in /proc are too coarse.
        return [time.clock_gettime(~pid << 3 | 2) for pid in self.processes()]

    def megabytes(self) -> list[float]:
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in self.processes())
        return [int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) * 1024 / 1e6 for status in statuses]


@contextmanager
def running(command: list[str], environment: dict[str, str] | None = None) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    ) as child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def exporting(command: list[str], seconds: int, environment: dict[str, str] | None = None) -> Iterator[Exporter]:
    with running([*command, "monitor", "--listen=127.0.0.1:0", f"--interval={seconds}s"], environment) as child:
        for line in child.stdout or []:
            if url := re.search(r"serving (\S+)", line):
                yield Exporter(child.pid, url[1])
                return
            print(line, end="")
        sys.exit("the exporter did not start")


def of_first_gpu(scrape: str) -> dict[str, float]:
    rows = re.findall(r'^sanity_gpu_(\w+)\{[^}]*gpu="0"(?:,\w+="(\w+)")?\} (\S+)$', scrape, re.MULTILINE)
    return {f"{name} {label}".strip(): float(value) for name, label, value in rows}


def watch_burn(command: list[str], exporter: Exporter, seconds: int) -> tuple[Samples, Samples, str]:
    """The samples of nvidia-smi and of the exporter while the load is steady, and the last scrape."""
    theirs: Samples = defaultdict(list)
    ours: Samples = defaultdict(list)
    with running([*command, "run", "--checks=burn", "--device=cuda", f"--set=burn.seconds={seconds}"]) as burn:
        while float(smi("--query-gpu=utilization.gpu")) < 90:
            if burn.poll() is not None:
                sys.exit("the burn did not load the GPU:\n" + burn.communicate()[0])
            time.sleep(0.1)
        end = time.monotonic() + seconds - 1.5
        time.sleep(SETTLING_SECONDS)
        count = int(end - time.monotonic())
        metrics = ",".join(field.removeprefix("dmon:") for field in GPM)
        with running(["nvidia-smi", "dmon", "-i", "0", "-c", str(count), "--gpm-metrics", metrics]) as dmon:
            while time.monotonic() < end:
                note(theirs, FIELDS, smi(f"--query-gpu={','.join(FIELDS)}").split(","))
                scrape = exporter.scrape()
                for name, value in of_first_gpu(scrape).items():
                    ours[name].append(value)
                time.sleep(0.15)
            print("during the burn: {} computing, {:.0f} MiB in use".format(*contexts()))
            table = dmon.communicate(timeout=5)[0]
        print(table, burn.communicate(timeout=30)[0], sep="\n")
    # Its first row has no earlier sample to go by.
    for row in re.findall(r"^\s*0 .*", table, re.MULTILINE)[1:]:
        note(theirs, GPM, row.split()[-len(GPM) :])
    return theirs, ours, scrape


def agree(theirs: Samples, ours: Samples) -> bool:
    def spread(values: list[float]) -> str:
        return f"{statistics.median(values):.1f} ({min(values):.1f} to {max(values):.1f})" if values else "none"

    print(f"{'median (range)':<30}{'exporter':>30}{'nvidia-smi':>30}")
    differing = 0
    for quantity in QUANTITIES:
        own, seen = [value * quantity.scale for value in ours[quantity.metric]], theirs[quantity.field]
        if not seen:
            word = "not compared"
        elif own and min(seen) - quantity.slack <= statistics.median(own) <= max(seen) + quantity.slack:
            word = "agrees"
        else:
            word = "DIFFERS"
            differing += 1
        print(f"{quantity.metric:<30}{spread(own):>30}{spread(seen):>30}  {word}")
    return differing == 0


class CostMeter:
    def __init__(self, exporter: Exporter) -> None:
        self.exporter = exporter
        self.start = time.monotonic()
        self.before = exporter.cpu_seconds()

    def is_cheap(self, seconds: int) -> bool:
        """Over whole intervals, with a scrape for each."""
        for interval in range(1, seconds // INTERVAL + 1):
            time.sleep(max(0, self.start + interval * INTERVAL - time.monotonic()))
            scrape = self.exporter.scrape()
        percent = 100 * (sum(self.exporter.cpu_seconds()) - sum(self.before)) / (time.monotonic() - self.start)
        megabytes = self.exporter.megabytes()
        gpus = len(re.findall(r"^sanity_gpu_up\{.*\} 1$", scrape, re.MULTILINE))
        print(
            f"with {gpus} GPUs and a look every {INTERVAL} s: {percent:.3f}% of a core (under {MOST_PERCENT}), ", end=""
        )
        print(" + ".join(f"{each:.1f}" for each in megabytes), f"MB resident (under {MOST_MEGABYTES})")
        return gpus > 0 and percent < MOST_PERCENT and sum(megabytes) < MOST_MEGABYTES

    def print_each_look(self) -> None:
        """Of an exporter that looks once a second."""
        looks = time.monotonic() - self.start
        spent = self.exporter.cpu_seconds()[-1] - self.before[-1]
        print(f"monitor-nvml takes {1000 * spent / looks:.1f} ms of CPU for a look, the mean of {looks:.0f}")


def on_a_gpu(command: list[str], seconds: int, keep: Path | None) -> bool:
    print(smi("--query-gpu=name,driver_version,persistence_mode"))
    alone = contexts()
    with exporting(command, 1) as quick, exporting(command, INTERVAL) as usual:
        looks, cost = CostMeter(quick), CostMeter(usual)
        beside = contexts()
        for when, (computing, mib) in (("before", alone), ("with two exporters", beside)):
            print(f"{when}: {computing} computing, {mib:.0f} MiB in use")
        theirs, ours, scrape = watch_burn(command, quick, seconds)
        if keep:
            keep.write_text(scrape)
        # A context takes hundreds of MiB.
        met = [agree(theirs, ours), beside[0] == alone[0] and beside[1] - alone[1] < 32, cost.is_cheap(seconds)]
        looks.print_each_look()
    return all(met)


def on_stand_ins(command: list[str], seconds: int, build: Path, folder: Path) -> bool:
    shutil.copy(build / "tests/probes/nvml/libnvml-new-driver.so", folder / "libnvidia-ml.so.1")
    (folder / "dev").mkdir()
    for name in ("kmsg", "nvidiactl"):
        (folder / "dev" / name).touch()
    for name in ("proc", "sys"):
        (folder / name).symlink_to(f"/{name}")
    with exporting(command, INTERVAL, os.environ | {"LD_LIBRARY_PATH": str(folder)}) as exporter:
        return CostMeter(exporter).is_cheap(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--scrape", type=Path, help="keep a scrape from the burn in this file")
    parser.add_argument("--stand-in", action="store_true")
    options = parser.parse_args()
    if options.seconds < INTERVAL:
        parser.error(f"--seconds must be at least {INTERVAL}")
    if not options.stand_in and not shutil.which("nvidia-smi"):
        parser.error("there is no nvidia-smi; without a GPU, use --stand-in")
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "sanity-check.conf"
        config.write_text(f'state_dir = "{folder}/state"; sysroot = "{folder if options.stand_in else "/"}";')
        command = [str(options.build / "bin/sanity-check"), "--config", str(config)]
        if options.stand_in:
            met = on_stand_ins(command, options.seconds, options.build, Path(folder))
        else:
            met = on_a_gpu(command, options.seconds, options.scrape)
    print("all targets are met" if met else "a target is MISSED")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
