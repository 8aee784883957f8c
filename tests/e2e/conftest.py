import fcntl
import itertools
import os
import time
from pathlib import Path

import pytest

from cluster import Cluster


@pytest.fixture(scope="session")
def standing_cluster():
    if os.geteuid() != 0:
        pytest.fail("the cluster tests need root: run them through ctest, or as tests/e2e/as-root pytest")
    pool = os.environ.get("SANITY_CLUSTER_POOL")
    if not pool:
        cluster = Cluster()
        yield cluster
        cluster.stop()
        return
    # Under CTest each file of tests takes a free cluster, and leaves it running for the next.
    for folder in itertools.cycle(pool.split(":")):
        with Path(f"/run/{Path(folder).name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.1)
                continue
            cluster = Cluster(folder)
            cluster.take_over()
            yield cluster
            cluster.hand_on()
            return


@pytest.fixture
def cluster(standing_cluster):
    """Idle nodes with no job, fault or setting of an earlier test."""
    standing_cluster.reset()
    return standing_cluster


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.when == "call" and "cluster" in item.funcargs:
        report.sections.extend(item.funcargs["cluster"].evidence())
