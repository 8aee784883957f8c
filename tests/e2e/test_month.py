"""An administrator's month on a cluster with slurmdbd and reservations: observe, enforce, repair, and report."""

import json
import time

from job import Run, wait_until

pytest_plugins = ["browser"]

CHECKED = "--sanity-check=gemm"


def ask(cluster, *command, accept=bool):
    """Nodes publish what they have seen without holding up a job, so an answer can lag."""

    def answer():
        return json.loads(cluster.run("sanity-check", *command, "--json", status=None).stdout)

    return wait_until(f"the answer of {command}", answer, accept)


def reserve(cluster, name, nodes, *more):
    settings = [f"ReservationName={name}", f"Nodes={nodes}", "StartTime=now", "Duration=60", *more]
    cluster.run("scontrol", "create", "reservation", *settings, root=True)


def drain_times(cluster):
    listed = cluster.run("env", "SLURM_TIME_FORMAT=%s", "sinfo", "--noheader", "--Node", "-R", "--format=%N %H").stdout
    return {node: int(since) for node, since in map(str.split, listed.splitlines())}


def open_page(cluster, browser, *command):
    page = cluster.home / f"{command[0]}.html"
    page.write_text(cluster.run("sanity-check", *command, "--html").stdout)
    browser.open(page.as_uri())


def observe(cluster, browser):
    cluster.watch_kernel_logs(policy='mode = "observe";')
    reserve(cluster, "project", "n[1-4]", "Accounts=lab")
    for slow in (False, False, True, True):
        cluster.fault("n2", "slow-gemm" if slow else "none")
        job = cluster.submit(CHECKED, "--reservation=project", nodes=4)
        assert (job.wait(), job.runs) == ("COMPLETED", [Run("n[1-4]", 0)])
    assert cluster.drained() == {}

    report = ask(cluster, "rollout", accept=lambda seen: seen["would_have"]["jobs_on_drained_nodes"] == 1)
    would = report["would_have"]
    assert (report["jobs"]["checked"], would["drained"], would["requeued"]) == (4, ["n2"], 1)
    assert [(row["node"], row["check"], row["jobs"]) for row in would["failures"]] == [("n2", "gemm", 2)]
    assert would["brake"]["tripped_at"] == 0
    assert [device["node"] for figure in report["figures"] for device in figure["apart"]] == ["n2"]
    assert {flag["node"] for flag in ask(cluster, "nodes", accept=lambda seen: seen["suspects"])["suspects"]} == {"n2"}
    open_page(cluster, browser, "rollout")
    assert "it will drain n2" in browser.text("#verdict")

    cluster.fault("n2", "none")
    cluster.run("sanity-check", "retest", "n2", root=True)
    ask(cluster, "nodes", accept=lambda seen: not seen["suspects"])
    cluster.run("scontrol", "delete", "ReservationName=project", root=True)


def enforce(cluster):
    drop_in = cluster.folder / "etc/sanity-check.conf.d/70-rollout.conf"
    drop_in.write_text(cluster.run("sanity-check", "rollout", "--drop-in").stdout)
    drop_in.chmod(0o644)


def have_a_bad_night(cluster):
    """Alone in its job and with no baseline yet, n1 has only the drop-in's floor to convict it."""
    cluster.fault("n1", "slow-gemm")
    cluster.fault("n2", "wrong-gemm")
    job = cluster.submit(CHECKED, body="sleep 300")
    assert job.wait_for_start() == [Run("n3", 2)]
    cluster.log_to_kernel("n4", cluster.fatal_message)
    cluster.sweep("n4")
    reasons = cluster.drained()
    assert set(reasons) == {"n1", "n2", "n4"}
    assert "floor" in reasons["n1"]
    return job


def repair(cluster):
    """The only node in service is busy, and the technician has a reservation and a ticket."""
    reserve(cluster, "technician", "n[1-2]", "Users=root", "Flags=MAINT,IGNORE_JOBS")
    cluster.run("scontrol", "update", "NodeName=n1", f"Reason=OPS-7 {cluster.drained()['n1']}", root=True)
    for node in ("n1", "n2"):
        cluster.fault(node, "none")
        cluster.wait_until_unused(node)

    first = cluster.run("sanity-check", "resume", "n[1-2]", "--note", "OPS-7", root=True, status=3)
    assert set(cluster.drained()) == {"n2", "n4"}
    assert "--repaired" in first.stdout
    cluster.run("sanity-check", "resume", "n2", "--repaired", "--note", "OPS-8: new board", root=True)
    cluster.resume("n4")
    cluster.sweep("n4")

    assert cluster.drained() == {}
    assert cluster.reservations() == {"technician": "n[1-2]"}
    assert "OPS-8: new board" in cluster.run("sanity-check", "history", "n2").stdout
    ask(cluster, "history", "n4", accept=lambda seen: seen["incidents"][-1]["kind"] == "resumed")


def test_a_month_from_observing_to_the_managers_report(cluster, browser):
    cluster.start(accounting=True)
    observe(cluster, browser)
    enforce(cluster)
    night = time.time()
    job = have_a_bad_night(cluster)
    drained_at = drain_times(cluster)
    morning = time.time()
    repair(cluster)
    back = time.time()
    cluster.run("scancel", job.id)
    job.wait()

    tries = 4 + 3
    stats = ask(cluster, "stats", "--drills", accept=lambda seen: seen["jobs"]["tries"] == tries)
    failures = {row["node"]: row for row in stats["failure_list"]}
    assert {node: (row["check"], row["cause"], row["drill"]) for node, row in failures.items()} == {
        "n1": ("gemm", "slow", True),
        "n2": ("gemm", "wrong-result", True),
        "n4": ("kernel-log", "unhealthy", False),
    }
    assert (stats["failures"]["count"], stats["failures"]["would_be_drains"]) == (3, 1)
    assert (stats["moved"]["jobs"], stats["moved"]["requeued"], stats["interrupted"]["tries"]) == (1, 2, 0)
    assert (stats["repair"]["count"], stats["repair"]["open"]) == (3, 0)
    for node, row in failures.items():
        # Slurm counts whole seconds.
        assert morning - drained_at[node] - 2 <= 3600 * row["hours_out"] <= back - night + 2, node
    out = stats["out_of_service"]["hardware"]["node_hours"]
    assert abs(out - sum(row["hours_out"] for row in failures.values())) < 1e-3
    assert stats["checks"]["cost"]["node_hours"] > 0
    assert [row["node"] for row in ask(cluster, "stats")["failure_list"]] == ["n4"]
    open_page(cluster, browser, "stats", "--drills")
    assert all(node in browser.text("main") for node in failures)
