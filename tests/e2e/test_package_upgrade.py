"""apt replaces a release's packages under a running job. It changes /usr, so scripts/test-on-debian gives it a tree."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import interface
from installing import enforce, hook_into_slurm
from job import Run, wait_until
from programs import execute

pytestmark = pytest.mark.slow

OLD, NEW = Path("/srv/old-packages"), Path("/srv/new-packages")


def apt_install(folder):
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    execute("apt-get", "-qq", "-y", "--no-install-recommends", "install", *folder.glob("*.deb"), env=environment)
    return execute("sanity-check", "--version").stdout


def ask(cluster, *command):
    return json.loads(cluster.run("sanity-check", *command, "--json", root=True, status=None).stdout)


def rows_of_history(cluster):
    """Every row of every node's database, with the columns that it has now."""
    rows = {}
    for file in cluster.folder.glob("nodes/*/state/history.db"):
        with closing(sqlite3.connect(file)) as database:
            for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                rows[file, table] = database.execute(f"SELECT * FROM {table}").fetchall()
    return rows


def wait_until_nothing_is_written(cluster):
    def writers():
        return [each for each in cluster.programs(owned=False).values() if each.startswith("/usr/libexec/sanity-check")]

    wait_until("the programs to end", writers, lambda found: not found)


@pytest.mark.skipif("SANITY_PREFIX" not in os.environ, reason="the step upgrade of scripts/test-on-debian runs this")
def test_a_running_job_and_all_history_outlive_the_upgrade(standing_cluster):
    old_version = apt_install(OLD)
    cluster = standing_cluster.start(bare=True, confined=False)
    hook_into_slurm(cluster, Path("/usr"))
    enforce(cluster)
    cluster.configure('drills = ( { node = "n4"; fault = "wrong-gemm"; } );')
    stopped = cluster.submit("--sanity-check=gemm", "--sanity-check-max-restarts=0", "--nodelist=n4")
    stopped.wait()
    cluster.wait_for_incidents("n4", 1)
    body = "until [ -e go ]; do sleep 0.1; done; srun --sanity-check=allreduce touch step"
    running = cluster.submit("--sanity-check=gemm,allreduce", "--nodelist=n[1-2]", nodes=2, body=body)
    running.wait_for_start()
    queued = cluster.submit("--sanity-check=gemm,allreduce", "--nodelist=n[1-2]", "--hold", nodes=2)
    wait_until_nothing_is_written(cluster)
    drained, rows = cluster.drained(), rows_of_history(cluster)
    incidents = ask(cluster, "history", "n4")["incidents"]
    findings = ask(cluster, "report", stopped.id)["tries"][0]["findings"]
    assert list(drained) == ["n4"]
    assert all((incidents, findings, any(rows.values())))

    assert apt_install(NEW) != old_version

    assert running.state == "RUNNING"
    (cluster.home / "go").touch()
    assert running.wait() == "COMPLETED"
    cluster.run("scontrol", "release", queued.id)
    assert queued.wait() == "COMPLETED"
    assert running.runs == queued.runs == [Run("n[1-2]", restart=0)]
    assert (cluster.home / "step").exists()
    assert running.output.count("sanity-check: passed") == 2
    assert "sanity-check: passed" in queued.output
    assert cluster.drained() == drained
    assert interface.differences(incidents, ask(cluster, "history", "n4")["incidents"]) == []
    assert interface.differences(findings, ask(cluster, "report", stopped.id)["tries"][0]["findings"]) == []

    # The new release has now written to the history of n1 and n2.
    wait_until_nothing_is_written(cluster)
    today = rows_of_history(cluster)
    assert {key: len(today.get(key, [])) >= len(old) for key, old in rows.items()} == dict.fromkeys(rows, True)
    assert today != rows
    assert [key for key, old in rows.items() if "n4" in key[0].parts and today[key] != old] == []
    assert "0 mistakes" in cluster.run("sanity-check", "doctor", "--nodes", "--prove", root=True).stdout
