import os

import pytest

from cluster import Cluster


@pytest.fixture(scope="session")
def standing_cluster():
    if os.geteuid() != 0:
        pytest.fail("the cluster tests need root: run them through ctest, or as tests/e2e/as-root pytest")
    cluster = Cluster()
    yield cluster
    cluster.stop()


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
