"""`sanity-check rollout` on made-up records, and its page in a browser. test_month.py has it on a live cluster."""

import json
import re

import pytest

from made_up_records import node_names, slow_nodes, write_site
from programs import BUILD, execute

pytest_plugins = ["browser"]


def rollout(config, *options, status=0):
    return execute(BUILD / "bin/sanity-check", "--config", config, "rollout", *options, status=status)


def open_page(browser, config, status=0):
    page = config.with_name("rollout.html")
    page.write_text(rollout(config, "--html", status=status).stdout)
    browser.open(page.as_uri())


@pytest.mark.parametrize(("nodes", "jobs"), [(4, 60), (2000, 2000)])
def test_the_page_shows_the_planted_nodes_every_figure_and_the_drop_in(browser, tmp_path, nodes, jobs):
    config = write_site(tmp_path, nodes, jobs)
    slow = slow_nodes(node_names(nodes))

    open_page(browser, config)

    assert browser.text("#verdict strong").lower() == "enforce"
    assert sorted(re.findall(r"^(\w+)\tgemm", browser.text("#actions"), re.M)) == slow
    assert f"gemm of {8 * nodes} GPUs" in browser.text("#figure-0")
    bars = "Object.values(Chart.instances)[0].data.datasets.map(set => set.data.reduce((sum, bar) => sum + bar.y, 0))"
    assert browser.evaluate(bars) == [len(slow), 8 * nodes - len(slow)]
    assert "<b>no</b>" in browser.text("#advice")
    assert browser.text("#drop-in pre").splitlines()[1:] == rollout(config, "--drop-in").stdout.splitlines()[1:]
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_with_no_job_every_format_says_so_and_the_drop_in_enforces_nothing(browser, tmp_path):
    config = write_site(tmp_path, 4, 0)

    open_page(browser, config, status=3)

    assert "no job was checked" in browser.text("#verdict")
    assert "no job was checked" in rollout(config, status=3).stdout
    assert json.loads(rollout(config, "--json", status=3).stdout)["can_enforce"] is False
    assert "mode =" not in rollout(config, "--drop-in", status=3).stdout


def test_since_limits_the_period_and_names_what_it_cannot_read(tmp_path):
    config = write_site(tmp_path, 4, 29)
    (tmp_path / "shared/jobs/29/0.gate.gpu0003.json").write_text("{")

    report = json.loads(rollout(config, "--since", "36 Hours", "--json", status=1).stdout)

    assert report["jobs"]["checked"] == 2
    assert {check["readiness"] for check in report["checks"]} == {"too-few-runs"}
    assert any("0.gate.gpu0003.json" in note for note in report["notes"])
    assert "with its unit" in rollout(config, "--since", "30", status=2).stderr
