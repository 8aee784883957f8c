"""`sanity-check stats`: on a cluster with slurmdbd, on a made-up year in its database, and on stored files alone."""

import csv
import io
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from job import wait_until
from made_up_year import DAY, MadeUpYear
from programs import BUILD, CHECKOUT, execute

pytest_plugins = ["browser"]
NOW = int(time.time())


class Site:
    """A shared_dir and a folder of Slurm's commands, which is empty at first."""

    def __init__(self, folder):
        self.folder = folder
        self.shared = folder / "shared"
        self.shared.mkdir()
        self.config = folder / "sanity-check.conf"
        self.config.write_text(f'shared_dir = "{self.shared}"; slurm = {{ bin_dir = "{folder}"; }};')

    def live(self, year):
        year.write_shared_dir(self.shared)
        year.write_sinfo(self.folder)
        return year.planted

    def stats(self, *options, status=0):
        return execute(BUILD / "bin/sanity-check", "stats", "--config", self.config, *options, status=status)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def show(browser, folder, page):
    (folder / "stats.html").write_text(page)
    browser.open((folder / "stats.html").as_uri())
    assert browser.evaluate("document.querySelector('[role=alert]')") is None
    assert not any(word in browser.text("main") for word in ("NaN", "undefined", "null", "false", "[object"))
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


def stats_of(cluster, *options, root=True):
    return json.loads(cluster.run("sanity-check", "stats", "--json", *options, root=root).stdout)


def test_a_cluster_with_accounting_reports_its_own_night_and_a_made_up_year(cluster, site, browser):
    cluster.start(accounting=True, slurm_files={"slurmdbd.conf": "PrivateData=jobs,events\n"})
    cluster.fault("n2", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm", "--gres=gpu:1", nodes=2, body="sleep 2")
    assert job.wait() == "COMPLETED"
    cluster.fault("n2", "none")
    cluster.wait_until_unused("n2")
    cluster.resume("n2")

    def is_whole(stats):
        return stats["repair"]["count"] == 1 and stats["jobs"]["tries"] == 2 and stats["checks"]["saved"]["gpu_hours"]

    stats = wait_until("slurmdbd", lambda: stats_of(cluster, "--drills"), is_whole)
    assert [(each["node"], each["cause"], each["drill"]) for each in stats["failure_list"]] == [
        ("n2", "wrong-result", True)
    ]
    assert (stats["moved"]["jobs"], stats["moved"]["tries"], stats["interrupted"]["tries"]) == (1, 1, 0)
    assert (stats["nodes"], stats["unit"], stats["notes"]) == (4, "gpu_hours", [])
    assert 0 < stats["checks"]["cost"]["gpu_hours"] == stats["checks"]["cost"]["node_hours"]
    real = stats_of(cluster)
    assert (real["failures"]["count"], real["failures"]["drills"], real["moved"]["drills"]) == (0, 1, 1)
    hidden = stats_of(cluster, "--drills", root=False)
    assert (hidden["jobs"], hidden["moved"]["jobs"]) == (None, 1)
    assert "PrivateData=jobs" in " ".join(hidden["notes"])
    show(browser, site.folder, cluster.run("sanity-check", "stats", "--drills", "--html", root=True).stdout)
    assert "1 job moved off a bad node" in browser.text("#saved")

    year = MadeUpYear(2000, 100, NOW, jobs=5000)
    planted = site.live(year)
    year.load_accounting(cluster.folder)
    for name in ("sacct", "sacctmgr"):
        (site.folder / name).symlink_to(shutil.which(name))
    options = ["--config", site.config, "--since", year.start]
    stats = stats_of(cluster, *options)
    assert (stats["failures"]["count"], stats["jobs"]["tries"]) == (planted["failures"], planted["tries"])
    assert (stats["moved"]["tries"], stats["interrupted"]["tries"]) == (planted["moved"], planted["interrupted"])
    assert stats["jobs"]["time"]["gpu_hours"] == pytest.approx(planted["gpu_seconds"] / 3600)
    still_out = len(year.reasons) * (stats["until"] - NOW)
    assert stats["out_of_service"]["total"]["node_hours"] == pytest.approx((planted["seconds_out"] + still_out) / 3600)
    show(browser, site.folder, cluster.run("sanity-check", "stats", "--html", *options, root=True).stdout)
    assert f"{planted['failures']:,}" in browser.text("#totals")
    assert "257 to 1,024" in browser.text("#job-sizes")
    browser.click("#worst-nodes-more")
    assert browser.evaluate("document.querySelectorAll('#worst-nodes tbody tr').length") == len(stats["worst_nodes"])


@pytest.mark.slow
def test_a_job_that_loses_its_node_or_takes_a_spare_is_counted_once(cluster):
    cluster.start(accounting=True)
    cluster.fault("n2", "wrong-gemm")
    assert cluster.submit("--sanity-check=gemm", "--sanity-check-spares=1", nodes=3).wait() == "COMPLETED"
    job = cluster.submit("--no-requeue", "--nodelist=n3,n4", nodes=2, body="sleep 300")
    job.wait_for_start()
    cluster.wait_for_replies()
    cluster.kill_node("n4")
    assert job.wait() == "NODE_FAIL"

    stats = wait_until("slurmdbd", lambda: stats_of(cluster, "--drills"), lambda seen: seen["interrupted"]["tries"])

    assert sorted((each["node"], each["cause"]) for each in stats["failure_list"]) == [
        ("n2", "wrong-result"),
        ("n4", "crash"),
    ]
    assert (stats["moved"]["with_spare"], stats["moved"]["tries"], stats["interrupted"]["tries"]) == (1, 1, 1)
    assert (stats["jobs"]["tries"], stats["repair"]["open"]) == (2, 2)


@pytest.mark.slow
def test_jobs_that_slurmdbd_withholds_are_missing_and_not_none(cluster):
    cluster.start(accounting=True, slurm_files={"slurmdbd.conf": "MaxQueryTimeRange=2-0\n"})

    assert stats_of(cluster, "--since=1d", root=False)["jobs"]["tries"] == 0
    refused = stats_of(cluster, root=False)
    assert refused["jobs"] is None
    assert "range" in " ".join(refused["notes"])

    os.kill(int((cluster.folder / "run/slurmdbd.pid").read_text()), signal.SIGKILL)
    stats = stats_of(cluster)
    assert (stats["jobs"], stats["sources"]["accounted_outages"]) == (None, False)


@pytest.mark.slow
def test_past_months_come_from_the_cache_unless_it_is_not_private_or_fresh_ones_are_asked_for(
    cluster, site, monkeypatch
):
    cluster.start(count=1, bare=True, accounting=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(site.folder / "cache"))
    year = MadeUpYear(8, 100, NOW, jobs=30_000)
    year.load_accounting(cluster.folder)
    command = [BUILD / "bin/sanity-check", "stats", "--json", "--config", site.config, "--since", year.start]
    for name in ("sacct", "sacctmgr", "scontrol"):
        (site.folder / name).symlink_to(shutil.which(name))

    def tries(*options):
        return json.loads(cluster.run(*command, *options, root=True).stdout)["jobs"]["tries"]

    assert tries() == tries() == year.planted["tries"]
    year.rows = year.rows[::2]
    year.load_accounting(cluster.folder)
    assert len(year.rows) < tries() < year.planted["tries"]
    (site.folder / "cache/sanity-check").chmod(0o770)
    assert tries() == len(year.rows)
    (site.folder / "cache/sanity-check").chmod(0o700)
    assert tries("--fresh") == tries() == len(year.rows)


def test_without_accounting_our_own_files_give_what_they_can(site):
    year = MadeUpYear(200, 120, NOW, jobs=1)
    planted = site.live(year)

    stats = json.loads(site.stats("--json", "--since", year.start).stdout)

    assert stats["failures"]["count"] == planted["failures"] > 100
    assert (stats["moved"]["tries"], stats["interrupted"]["tries"]) == (planted["moved"], planted["interrupted"])
    assert stats["checks"]["cost"]["gpu_hours"] == pytest.approx(planted["check_gpu_ms"] / 3.6e6)
    assert (stats["jobs"], stats["job_sizes"]) == (None, [])
    assert "effective training time" in site.stats().stdout.partition("\nMissing\n")[2]
    assert json.loads(site.stats("--json").stdout)["failures"]["count"] < planted["failures"] / 2


def test_the_csv_has_the_figures_of_the_json(site):
    site.live(MadeUpYear(50, 60, NOW, jobs=1))
    stats = json.loads(site.stats("--json").stdout)

    rows = list(csv.DictReader(io.StringIO(site.stats("--csv").stdout), strict=True))

    by_name = {(row["figure"], row["item"]): row for row in rows}
    saved, worst = by_name["checks.saved.gpu_hours", ""], stats["worst_nodes"][0]
    assert float(saved["value"]) == pytest.approx(stats["checks"]["saved"]["gpu_hours"])
    assert (saved["estimated"], saved["assumption"]) == ("true", stats["estimates"]["checks.saved"])
    assert int(by_name["worst_nodes.failures", worst["node"]]["value"]) == worst["failures"]
    assert all(len(row) == 5 and None not in row.values() for row in rows)


def test_what_the_release_stored_is_counted(site):
    shutil.copytree(CHECKOUT / "tests/releases/0.1.0/stored/shared", site.shared, dirs_exist_ok=True)
    first = min(int(file.name.partition(".")[0]) for file in site.shared.glob("nodes/*/[0-9]*"))

    stats = json.loads(site.stats("--json", "--drills", "--since", first - DAY).stdout)

    assert sorted(each["node"] for each in stats["failure_list"]) == ["n2", "n3", "n4"]
    assert [each["cause"] for each in stats["failure_list"] if each["node"] == "n2"] == ["wrong-result"]
    assert stats["repair"]["count"] == 1


@pytest.mark.parametrize(("years", "rows"), [(1, 5000), (5, 25_000)])
def test_the_row_limits_of_a_nodes_database_grow_with_history_keep(site, years, rows):
    site.config.write_text(f'state_dir = "{site.folder}/state"; history = {{ keep = "{years}y"; }};')

    def write():
        record = json.dumps({"format": 1, "stage": "sweep", "node": "n1", "time": NOW})
        writer, environment = BUILD / "libexec/sanity-check/history-writer", {"SLURM_CONF": f"{site.folder}/slurm.conf"}
        subprocess.run([writer], input=record, text=True, env=environment, check=True)

    write()
    with closing(sqlite3.connect(site.folder / "state/history.db", isolation_level=None)) as database:
        database.executescript(f"""
            DELETE FROM marks;
            WITH RECURSIVE many (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM many WHERE n < 30000)
            INSERT INTO findings SELECT {NOW // DAY} - n % 300, 'warn', n, 0, 1, 0, '' FROM many;""")
        write()
        assert database.execute("SELECT count(*) FROM findings").fetchone() == (rows,)


def test_the_page_of_a_site_with_no_past_says_so(site, browser):
    show(browser, site.folder, site.stats("--html").stdout)

    assert "Nothing is on file" in browser.text("#verdict")
    assert "accounting cannot be read" in browser.text("#missing")
    assert "Nothing is on file" in site.stats().stdout


def test_the_page_leads_with_the_checks_marks_estimates_and_keeps_text_as_text(site, browser):
    year = MadeUpYear(4, 200, NOW, jobs=1)
    attack = "</script><img src=x onerror=alert(1)>"
    finding = {"check": attack, "node": "gpu0002", "verdict": "fault", "reason": "slow", "detail": attack}
    year.incidents["gpu0002"].append((NOW - 60, "spared", "sweep", 0, [finding]))
    site.live(year)

    show(browser, site.folder, site.stats("--html", "--since=200d", "--checkpoint-interval=2h").stdout)

    assert browser.evaluate("document.querySelector('main .card').id") == "saved"
    assert browser.text("#saved .figure").startswith("~")
    assert browser.text("#cost .figure")[0].isdigit()
    assert "checkpoint interval (2 h)" in browser.text("#assumptions")
    assert attack in browser.text("#failures")
    assert browser.evaluate("document.images.length") == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--since", "30"], "with its unit"),
        (["--since", "2999-01-01"], "in the future"),
        (["--checkpoint-interval", "often"], "--checkpoint-interval: 'often'"),
        (["--restart-time", "-5m"], "--restart-time"),
        (["--csv", "--json"], "excludes"),
        (["--csv", "--html"], "excludes"),
    ],
)
def test_bad_usage_is_named(site, options, words):
    refused = site.stats(*options, status=2)

    assert (words in refused.stderr, refused.stdout) == (True, "")


def test_with_no_source_there_is_no_report(site):
    site.shared.rmdir()

    failed = site.stats(status=3)

    assert (str(site.shared) in failed.stderr, failed.stdout) == (True, "")


def test_a_report_that_cannot_be_written_fails(site):
    command = f"{BUILD}/bin/sanity-check stats --config {site.config} >/dev/full"

    assert "cannot write" in execute("sh", "-c", command, status=3).stderr
