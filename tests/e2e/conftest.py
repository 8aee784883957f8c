import os

import pytest

from cluster import Cluster


def new_cluster():
    if os.geteuid() != 0:
        pytest.fail("the cluster tests need root: run them through ctest, or as tests/e2e/as-root pytest")
    return Cluster()


@pytest.fixture
def cluster():
    """A fresh cluster, for a test that plants a fault or changes a setting."""
    with new_cluster() as running:
        yield running


@pytest.fixture(scope="module")
def healthy_cluster():
    """One cluster for a whole file, whose tests leave it as it was. A file uses either this or `cluster`."""
    with new_cluster() as running:
        yield running


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.when == "call":
        for fixture in item.funcargs.values():
            if isinstance(fixture, Cluster):
                report.sections.extend(fixture.evidence())
