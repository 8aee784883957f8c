"""The commands of docs/developing.md do what the page says."""

import os

import pytest

import manual
from cluster import Cluster
from programs import CHECKOUT, execute

pytestmark = pytest.mark.slow


def test_the_pages_drill_drains_its_node_and_the_job_finishes():
    shown = manual.block("docs/developing.md", "The test cluster", "sh")
    cluster = Cluster(f"/var/tmp/sanity-check-developing-{os.getpid()}")
    environment = {**os.environ, "SANITY_CLUSTER_DIR": str(cluster.folder)}
    try:
        output = execute("bash", "-ec", shown.text, cwd=CHECKOUT, env=environment).stdout
        assert not cluster.folder.exists()
    finally:
        cluster.stop()

    (drained,) = (line.split() for line in output.splitlines() if line.startswith("sanity:"))
    assert (drained[1], drained[-1]) == ("gemm", "n2")
