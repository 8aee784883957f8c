"""The HTML page of a certificate, of a comparison and of a job, in Chromium."""

import base64
import copy
import json
import os
import pty
import re
import subprocess

import pytest

from job import wait_until
from programs import BUILD, CEILING_SECONDS, execute

pytest_plugins = ["browser"]
COMMAND = BUILD / "bin/sanity-check"
MARKUP = "</script><!--<img src=x onerror=alert(1)>&amp;"
FAULT_RED = "209,48,61"


def sample(nodes, seconds):
    """n1 has corrected ECC errors, n2 a GPU that overheats, n3 a slow link and n4 a slow disk."""
    return json.loads(execute(BUILD / "tests/tools/certify/sample-certificate", nodes, seconds).stdout)


@pytest.fixture(scope="module")
def four_nodes():
    return sample(4, 600)


@pytest.fixture
def certificate(four_nodes):
    return copy.deepcopy(four_nodes)


@pytest.fixture
def show(browser, tmp_path):
    """Opens what a command prints, and in the end checks that the page has asked for nothing."""

    def open_page(*arguments, status=0):
        page = tmp_path / "page.html"
        page.write_text(execute(COMMAND, *arguments, status=status, cwd=tmp_path).stdout)
        browser.open(page.as_uri())

    yield open_page
    assert browser.evaluate("performance.getEntriesByType('resource')") == []
    assert (
        browser.evaluate('document.querySelectorAll(\'[src], [href]:not([href^="#"], [href^="data:"])\').length') == 0
    )
    assert browser.driver.get_log("browser") == []


@pytest.fixture
def draw(show, tmp_path):
    def draw_certificate(certificate):
        (tmp_path / "c.json").write_text(json.dumps(certificate))
        show("certify", "--draw", "c.json")

    return draw_certificate


def rows(browser, selector):
    cells = "[...row.cells].map(cell => cell.innerText.trim())"
    return browser.evaluate(f"[...document.querySelectorAll('{selector} tbody tr')].map(row => {cells})")


def letters(browser):
    return browser.evaluate("[...document.querySelectorAll('.letter')].map(letter => letter.innerText).join('')")


def lines_of(browser, selector):
    chart = f"Chart.getChart(document.querySelector('{selector} canvas'))"
    return dict(browser.evaluate(f"{chart}.data.datasets.map(set => [set.label, set.data.map(at => at?.y ?? at)])"))


def tips_at(browser, selector, colour):
    """What the pointer is told over the cells of a heat map that have this colour."""
    script = """
        const canvas = document.querySelector(arguments[0] + " canvas");
        const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const has = (x, y) => data[4 * (y * width + x)] === Number(arguments[1].split(",")[0])
          && data.slice(4 * (y * width + x), 4 * (y * width + x) + 3).join() === arguments[1];
        const tips = new Set();
        for (let y = 1; y < height - 1; y++) for (let x = 1; x < width - 1; x++) {
          if (!has(x, y) || !has(x - 1, y - 1) || !has(x + 1, y + 1)) continue;
          canvas.onpointermove({ offsetX: x, offsetY: y, clientX: x, clientY: y });
          tips.add(document.querySelector(".tip").textContent.split("\\n")[0]);
        }
        return [...tips];"""
    return browser.driver.execute_script(script, selector, colour)


def test_four_nodes_are_read_from_the_verdict_down(browser, draw, certificate):
    certificate["nodes"][1]["devices"][0]["values"]["throttled_percent"] = 0.1  # a flicker, which has no onset
    draw(certificate)

    verdict = browser.text("#verdict")
    assert verdict.startswith("Fail")
    assert "2 of 4 nodes are unfit for jobs, and 1 more needs attention" in verdict
    assert "Begin with n2 gpu5" in verdict
    assert letters(browser) == "CFFC"
    first = rows(browser, "#fix-first")[0]
    assert first[1:3] == ["thermal F", "n2 gpu5\nrack r1, position 2, switch leaf1"]
    assert certificate["fix_first"][0]["advice"] in first[3]
    assert "Unfit for jobs: n[2-3]" in browser.text("#fix-first")
    assert [" ".join(row[:5]) for row in rows(browser, "#nodes")] == [
        "n2 C F A A",
        "n3 A A F A",
        "n4 A A A C",
        "n1 B A A A",
    ]

    assert "n2 gpu5: 87 °C" in tips_at(browser, "#thermal-map", FAULT_RED)
    darkest = {tip.split(":")[0] for tip in tips_at(browser, "#pairs", "20,52,122")}
    assert darkest
    assert all("n3" in pair for pair in darkest)
    temperatures = lines_of(browser, "#curve-celsius")
    assert temperatures["median"][-1] < 75 < temperatures["n2 gpu5"][-1]
    assert lines_of(browser, "#storage")["measured"] == [5, 10, 20]

    browser.click("#fix-first button.name")
    assert ["Throttled for heat after", *["never"] * 5, "68.5 s"] in [row[:7] for row in rows(browser, "#node")]
    assert list(lines_of(browser, "#curve-celsius")) == [f"n2 gpu{slot}" for slot in range(8)]


def test_every_metric_has_its_meaning_and_no_grade_without_a_figure(browser, draw, certificate):
    draw(certificate)

    shown = rows(browser, "#metrics")
    missing = {gap["metric"] for gap in certificate["not_measured"]}
    assert missing
    for metric, (name, value, grade, _) in zip(certificate["metrics"], shown, strict=True):
        label, meaning = name.split("\n")
        assert label.lower() == metric["label"].lower()
        assert (value == "not measured") == (metric["key"] in missing)
        assert value != "not measured" or grade == ""
        assert "utilisation" not in label or "only says that a kernel was running" in meaning
    grades = [row[2] for row in shown if row[0].startswith(("Thermal headroom", "Time throttled", "Peak temp"))]
    # The last two are of the combined load, which the sample lacks.
    assert grades == ["", "C", "F", "", ""]


def test_a_thousand_nodes_show_their_few_bad_ones(browser, draw):
    draw(sample(1000, 120))

    assert "1,000 nodes, 8,000 \N{MULTIPLICATION SIGN} NVIDIA H100" in browser.text(".masthead")
    assert "Each row and column is 40 nodes" in browser.text("#pairs")
    assert "999 A, 1 F" in browser.text("#grade-network")
    assert {row[0] for row in rows(browser, "#nodes")[:4]} == {"n1", "n2", "n3", "n4"}
    assert browser.evaluate("document.querySelectorAll('main *').length") < 3000
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert all("n3" in row[0].split() for row in rows(browser, "#pairs"))

    browser.click("#nodes-more")
    assert len(rows(browser, "#nodes")) == 1000
    browser.find("#sought").send_keys(" Rack R125,\n")
    wait_until("the search", lambda: len(rows(browser, "#nodes")) == 8)
    assert rows(browser, "#nodes")[-1][0] == "n1000"


def test_a_run_on_one_machine_writes_its_page_and_passes_only_what_it_measured(browser, tmp_path):
    (tmp_path / "conf").write_text("")
    options = ("--config=conf", "--device=cpu", "--duration=1s", "--skip=storage", "--output=mine.html")
    execute(COMMAND, "certify", *options, cwd=tmp_path, status=None)
    browser.open((tmp_path / "mine.html").as_uri())

    assert json.loads((tmp_path / "mine.json").read_text())["kind"] == "certificate"
    assert re.fullmatch("[ABC]\N{EN DASH}{3}", letters(browser))
    assert "Thermal, network and storage were not measured" in browser.text("#verdict")
    assert "It was skipped" in browser.text("#grade-storage")
    assert "Not measured: temperature" in browser.text("#curves")
    assert list(lines_of(browser, "#curve-tflops")) == ["cpu"]

    (tmp_path / "mine.json").unlink()
    assert "mine.html exists" in execute(COMMAND, "certify", *options, cwd=tmp_path, status=2).stderr


def test_a_lost_node_is_not_counted_among_the_healthy(browser, draw, certificate):
    node = certificate["nodes"][3]
    node.update(lost="it stopped answering", devices=[], values={}, grades=dict.fromkeys(node["grades"]))
    curves = certificate["curves"]
    curves["devices"] = [device for device in curves["devices"] if device["node"] != "n4"]
    certificate.update(verdict="incomplete", unfinished="it was interrupted")
    draw(certificate)

    for fact in ("no pass", "Network was not measured on 1 node", "it was interrupted", "out of service: n4"):
        assert fact in browser.text("#verdict")
    assert ["n4", *["not measured"] * 4] in [row[:5] for row in rows(browser, "#nodes")]
    assert {tip.split()[0] for tip in tips_at(browser, "#thermal-map", "226,229,235")} == {"n4"}


def test_names_and_reasons_stay_text(browser, draw, certificate):
    text = json.dumps({**certificate, "unfinished": MARKUP, "job": MARKUP})
    for word in ("n2", "r1", "gpu5", "NVIDIA H100 80GB HBM3"):
        text = text.replace(f'"{word}"', json.dumps(MARKUP + word))
    draw(json.loads(text))
    browser.click("#fix-first button.name")

    assert f"Begin with {MARKUP}n2 {MARKUP}gpu5" in browser.text("#verdict")
    assert f"rack {MARKUP}r1" in browser.text("#node")
    assert f"job {MARKUP}" in browser.text(".masthead")


def test_paper_gets_the_whole_list_in_light_colours(browser, draw, certificate):
    certificate["fix_first"] *= 5
    command = browser.driver.execute_cdp_cmd
    command("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]})
    try:
        draw(certificate)
        state = "[document.querySelectorAll('#fix-first tbody tr').length, Sanity.colour('card')]"
        browser.evaluate(f"addEventListener('beforeprint', () => window.printed = {state})")
        pdf = base64.b64decode(command("Page.printToPDF", {})["data"])
        assert browser.evaluate("printed") == [len(certificate["fix_first"]), "#ffffff"]
        assert browser.evaluate(state) == [6, "#1a202b"]
    finally:
        command("Emulation.setEmulatedMedia", {"features": []})
    assert 3 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 10


def test_a_comparison_leads_with_what_got_worse(browser, show, certificate, tmp_path):
    (tmp_path / "later.json").write_text(json.dumps(certificate))
    certificate["nodes"][0]["grades"]["storage"] = "C"
    certificate["nodes"][2]["grades"]["network"] = "A"
    certificate["cluster"]["values"]["checkpoint_gb_per_s"] = 40
    (tmp_path / "earlier.json").write_text(json.dumps(certificate))
    show("certify", "--compare", "earlier.json", "later.json", "--html", status=1)

    assert rows(browser, "#comparison")[:3] == [
        ["n3", "network", "A", "F", "worse"],
        ["n1", "storage", "C", "A", "better"],
        ["Checkpoint from all nodes", "40 GB/s", "20 GB/s", "-50%"],
    ]
    assert "earlier median" in lines_of(browser, "#curve-tflops")


def test_a_damaged_certificate_shows_no_verdict(browser, draw, certificate):
    del certificate["nodes"][1]["devices"]
    draw(certificate)
    assert browser.text("main").startswith("The figures in this file are damaged")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"kind": "certif', "is no certificate"),
        ('{"kind": "certificate", "schema": 2}', "has schema 2"),
        ('{"kind": "certificate", "schema": 1}', "has no 'verdict'"),
    ],
)
def test_what_is_no_certificate_gets_no_page(tmp_path, text, message):
    (tmp_path / "c.json").write_text(text)
    refused = execute(COMMAND, "certify", "--draw", tmp_path / "c.json", status=2)
    assert message in refused.stderr
    assert refused.stdout == ""


def test_a_terminal_is_told_of_a_new_file(certificate, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(certificate))
    (tmp_path / "c.html").write_text("mine")
    screen, terminal = pty.openpty()
    command = [COMMAND, "certify", "--draw", "c.json"]
    subprocess.run(command, stdout=terminal, cwd=tmp_path, check=True, timeout=CEILING_SECONDS)

    assert os.read(screen, 1000).strip().endswith(b"/c-2.html")
    assert (tmp_path / "c.html").read_text() == "mine"
    assert (tmp_path / "c-2.html").read_text().startswith("<!doctype html>")


def store_record(folder, restart, node, findings, **more):
    record = {"format": 1, "job": 7, "restart": restart, "stage": "prolog", "node": node, "findings": findings, **more}
    (folder / "jobs/7").mkdir(parents=True, exist_ok=True)
    (folder / f"jobs/7/{restart}.prolog.{node}.json").write_text(json.dumps(record))


def gemm(node, slot, tflops):
    verdict = "pass" if tflops > 600 else "slow"
    return {
        "check": "gemm",
        "node": node,
        "device": f"gpu{slot}",
        "verdict": verdict,
        "value": tflops,
        "summary": MARKUP,
    }


def test_a_job_shows_each_try_with_its_reason_and_figures(browser, show, tmp_path):
    # Without Slurm's commands, the report rests on the records.
    (tmp_path / "conf").write_text(f'shared_dir = "{tmp_path}"; slurm = {{ bin_dir = "{tmp_path}"; }};')
    store_record(tmp_path, 0, "n1", [gemm("n1", 0, 700), gemm("n1", 1, 512)], fate="requeued", reason=f"n1: {MARKUP}")
    for node in ("n2", "n3"):
        skipped = {"check": "fabric", "node": node, "verdict": "skipped", "summary": "no RDMA port"}
        burn = {"check": "burn", "node": node, "outcome": "verified", "figures": {"kernel_running_percent": 100}}
        store_record(tmp_path, 1, node, [skipped, gemm(node, 0, 710), gemm(node, 1, 720)], measurements=[burn])
    show("report", 7, "--config=conf", "--html")

    assert browser.text("#verdict").startswith("Passed")
    assert "restarted it once" in browser.text("#verdict")
    assert rows(browser, "#tries") == [["Try 1", "requeued", "n1", f"n1: {MARKUP}"], ["Try 2", "pass", "n[2-3]", ""]]
    assert rows(browser, "#fix-first") == [["slow", "n1 gpu1", "gemm", "try 1", MARKUP]]
    assert [row[:3] for row in rows(browser, "#checks")] == [
        ["fabric", "not measured\n2 skipped", ""],
        ["gemm", "pass\n4 pass", "715 TFLOP/s\n710 to 720 TFLOP/s"],
    ]
    assert "only says that a kernel was running" in browser.text("#figures")
    assert tips_at(browser, "#device-map", FAULT_RED) == []
    browser.click("#try-1")
    assert "n1 gpu1: 512 TFLOP/s" in tips_at(browser, "#device-map", FAULT_RED)
