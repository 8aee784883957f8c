import os

import pytest

import programs

# Before job.py copies it. Emulation is slow.
programs.CEILING_SECONDS = 600


@pytest.fixture(scope="session")
def standing_guests():
    from guests import Guests

    if "SANITY_CLUSTER_DIR" not in os.environ:
        pytest.fail("these tests need the guests: run them through scripts/test-in-vm")
    return Guests()


@pytest.fixture
def cluster(standing_guests):
    """Idle nodes with no job, fault, setting or history of an earlier test."""
    standing_guests.reset()
    return standing_guests


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.when == "call" and "cluster" in item.funcargs:
        report.sections.extend(item.funcargs["cluster"].evidence())
