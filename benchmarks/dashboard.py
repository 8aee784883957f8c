#!/usr/bin/env python3
"""Times what the dashboard's page asks for, over a real Prometheus that holds a made-up cluster of 1,000 nodes.

Exits 1 if the fleet takes over 3 s to appear, or one chart over 10 s. Making the cluster takes minutes, and 5 GB.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[1]
MOST_FLEET_SECONDS = 3
MOST_CHART_SECONDS = 10


@contextmanager
def serving(command: list[str], ready: str, log: Path) -> Iterator[str]:
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as server:
        try:
            while not (address := re.search(ready, log.read_text(), re.DOTALL)):
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            yield address[1]
        finally:
            server.terminate()


def ask(url: str) -> tuple[float, Any]:
    start = time.perf_counter()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        answer = json.load(response)
    return time.perf_counter() - start, answer


def time_view(page: str, scope: str) -> bool:
    """One request after another, where the page makes five at a time."""
    listing, view = ask(f"{page}api/overview?{scope}")
    fleet = listing + ask(f"{page}api/snapshot?{scope}&name=temperature")[0]
    charts = {chart["name"]: ask(f"{page}api/chart?{scope}&name={chart['name']}")[0] for chart in view["charts"]}
    slowest = max(charts, key=lambda name: charts[name])
    diagnosing, diagnosis = ask(f"{page}api/diagnosis?{scope}")
    print(
        f"{len(view['nodes']):>5} nodes: the fleet {fleet:.2f} s; the first chart {next(iter(charts.values())):.2f} s, "
        f"the slowest ({slowest}) {charts[slowest]:.2f} s, all {sum(charts.values()):.2f} s; "
        f"{len(diagnosis['patterns'])} patterns in {diagnosing:.2f} s",
        flush=True,
    )
    return fleet <= MOST_FLEET_SECONDS and charts[slowest] <= MOST_CHART_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=CHECKOUT / "build")
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--step", type=int, default=120, help="seconds between samples, over 6 hours")
    options = parser.parse_args()
    if options.nodes < 20 or not 1 <= options.step <= 120:
        parser.error("it needs at least 20 nodes, and a step from 1 to 120")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make = [sys.executable, "-B", str(CHECKOUT / "tests/e2e/made_up_fleet.py"), name]
        end = int(subprocess.check_output([*make, f"--nodes={options.nodes}", f"--step={options.step}"]))
        prometheus = ["prometheus", "--config.file=/dev/null", f"--storage.tsdb.path={folder}/data"]
        prometheus += ["--web.listen-address=127.0.0.1:0"]
        dashboard = [str(options.build / "bin/sanity-check"), "dashboard", "--listen=127.0.0.1:0", "--prometheus"]
        with (
            serving(
                prometheus, r'\A(?=.*Server is ready).*Listening on" address=(\S+)', folder / "prometheus.log"
            ) as source,
            serving([*dashboard, source], r"serving (\S+)", folder / "dashboard.log") as page,
        ):
            met = [time_view(page, f"cluster=made-up&to={end}&last=6h{job}") for job in ("", "&job=4701")]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
