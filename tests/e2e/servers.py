"""Our servers and a real Prometheus, each on a port of the loopback interface."""

import json
import re
import shutil
import subprocess
import tempfile
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from job import wait_until
from programs import BUILD, CEILING_SECONDS

COMMAND = BUILD / "bin/sanity-check"
needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")


def fetch(url, method="GET"):
    """The status and the text."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, method=method), timeout=CEILING_SECONDS) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def fetch_json(url):
    return json.loads(fetch(url)[1])


@contextmanager
def serving(*command, ready=r"serving (http://\S+)", **options):
    """Gives the first group of `ready`, once the program has printed it."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen([str(word) for word in command], stdout=log, stderr=log, **options)

        def announcement():
            said = Path(log.name).read_text()
            assert process.poll() is None, said
            return re.search(ready, said, re.DOTALL)

        try:
            yield wait_until(f"{command[0]} to serve", announcement)[1]
        finally:
            process.terminate()
            process.wait()


@contextmanager
def prometheus_over(data):
    """One that scrapes nothing, and serves what the folder holds."""
    options = ["--config.file=/dev/null", f"--storage.tsdb.path={data}", "--web.listen-address=127.0.0.1:0"]
    # Two threads write these lines, in either order.
    ready = r'\A(?=.*Server is ready).*Listening on"[^\n]* address=(\S+)'
    with serving("prometheus", *options, ready=ready) as address:
        yield f"http://{address}"


def dashboard_over(prometheus):
    return serving(COMMAND, "dashboard", "--listen", "127.0.0.1:0", "--prometheus", prometheus)
