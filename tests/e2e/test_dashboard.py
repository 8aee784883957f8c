"""The page in Chromium, and `sanity-check diagnose`, over a real Prometheus."""

import json
import re
import time
from urllib.parse import urlencode

import pytest

from charts import chart_of, lines_of
from job import wait_until
from made_up_fleet import DRAIN_REASON, FIRST_JOB, PLANTED, MadeUpFleet
from programs import execute
from servers import COMMAND, dashboard_over, fetch, fetch_json, needs_prometheus, prometheus_over

pytest_plugins = ["browser"]
pytestmark = needs_prometheus
MARKUP = "<img src=x onerror=alert(1)> new fans"


def add_tricky_cluster(fleet):
    """Job 50 failed its prolog on t2, which has no GPU metrics and floods of warnings. Its second try, on t1, talks to
    other nodes at low power on one GPU, and has lost the other."""
    t1, t2 = 'cluster="tricky",node="t1"', 'cluster="tricky",node="t2"'
    for labels in (t1, t2):
        fleet.add_constant("sanity_monitor_info", labels)
        fleet.add_constant("sanity_monitor_source_up", f'{labels},source="host"')
    fleet.add_run(t2, 50, "fault", 0.1)
    event = "sanity_kernel_events_total"
    fleet.add_constant(event, f'{t2},code="xid79",verdict="drain"', 1, fleet.times[-1:])
    for index in range(201):
        fleet.add_run(t2, 100 + index, "warn", 0.2)
        fleet.add_constant(event, f'{t2},code="aer",address="{index}",verdict="warn"', 9, fleet.times[-1:])

    stay = fleet.times[-30:]
    fleet.add_constant("sanity_node_job_info", f'{t1},slurm_job="50"', 1, stay)
    for gpu, up in enumerate((1, 0)):
        fleet.add_constant("sanity_gpu_job_info", f'{t1},gpu="{gpu}",slurm_job="50"', 1, stay)
        fleet.add_constant("sanity_gpu_up", f'{t1},gpu="{gpu}"', up)
    for name, value in (("utilization_ratio", 1), ("power_watts", 130), ("power_limit_watts", 700)):
        fleet.add_constant(f"sanity_gpu_{name}", f'{t1},gpu="0"', value)
    for name, value in (("nvlink_bytes_total", 5), ("pcie_bytes_per_second", 2e10)):
        fleet.add_constant(f"sanity_gpu_{name}", f'{t1},gpu="0",direction="transmit"', value)


def add_verdicts(fleet):
    """Job 60 has two verdicts on one try, and is known by nothing else. 150 later jobs failed by their own fault."""

    def add(job, node, cause, at, evidence):
        labels = f'cluster="tricky",node="{node}",slurm_job="{job}",restart="0",cause="{cause}",nodes="{node}"'
        labels += f',evidence="{evidence}",advice="Advice on {cause}."'
        fleet.add_constant("sanity_job_verdict_timestamp_seconds", labels, fleet.times[at], fleet.times[at : at + 2])

    add(60, "t2", "hardware", 10, f"t2: {MARKUP}")
    add(60, "t1", "unknown", 11, "all passed")
    for job in range(1000, 1150):
        add(job, "t1", "program", 20, "rank 0 exited with 1")


def add_watched_cluster(fleet):
    """Job 4700 paused once for a checkpoint. 4701 has stood still for 48 min at a rank on gpu4,
    with all its GPUs spinning. 4702 has been slowed for an hour by gpu6's hardware, though it is a GPU of gpu5 that has
    a low clock. 4703 has no GPU metrics, and has just met a stall that is put on no rank."""
    fleet.add_cluster("watched", 6, {}, planted=("blocked-job", "lagging-gpu"))
    fleet.add_watch("watched", "gpu1", 4700, stall=('node="gpu1",rank="0",kind="host"', 30, 32))
    fleet.add_watch("watched", "gpu3", 4701, stall=('node="gpu4",rank="11",kind="host"', -48, None))
    fleet.add_watch("watched", "gpu5", 4702, straggler=('node="gpu6",rank="9",cause="hardware"', -61))
    fleet.add_host('cluster="watched",node="gpu7"', None)
    fleet.add_constant("sanity_node_job_info", 'cluster="watched",node="gpu7",slurm_job="4703"')
    fleet.add_watch("watched", "gpu7", 4703, stall=('kind="network"', -1, None))


@pytest.fixture(scope="module")
def fleets(tmp_path_factory):
    """The cluster `small` has two hours of every pattern. `vast` has 1,000 nodes, and a little of a few metrics."""
    end = int(time.time())
    fleet = MadeUpFleet(end, seconds=7200, step=60)
    fleet.add_cluster("small", 20, {19: DRAIN_REASON, 20: MARKUP})
    add_tricky_cluster(fleet)
    add_verdicts(fleet)
    add_watched_cluster(fleet)
    fleet.times = range(end - 420, end + 1, 60)
    fleet.add_cluster(
        "vast", 1000, {777: DRAIN_REASON}, families=("up", "busy", "celsius", "mhz", "thermal"), planted=PLANTED[::4]
    )
    with prometheus_over(fleet.store(tmp_path_factory.mktemp("fleets"))) as url:
        yield url, end


@pytest.fixture(scope="module")
def page(fleets):
    with dashboard_over(fleets[0]) as url:
        yield url


@pytest.fixture
def diagnose(fleets):
    def run(*arguments, status):
        return execute(COMMAND, "diagnose", "--prometheus", fleets[0], "--to", fleets[1], *arguments, status=status)

    return run


def is_marked(browser, name, when, verdict):
    """Whether the chart's time axis has the verdict's colour at that time."""
    place = f"chart.scales.x.getPixelForValue({when}), chart.chartArea.bottom + 2"
    pixel = browser.evaluate(f"(chart => [...chart.ctx.getImageData({place}, 1, 1).data])({chart_of(name)})")
    return "#" + bytes(pixel[:3]).hex() == browser.evaluate(f"Sanity.colour('{verdict}')")


def choose(browser, **fields):
    for name, text in fields.items():
        browser.find(f"[name={name}]").clear()
        browser.find(f"[name={name}]").send_keys(text)
    browser.click("[type=submit]")


@pytest.mark.parametrize("pattern", PLANTED)
def test_each_pattern_is_recognised_in_its_job_and_no_other(diagnose, pattern):
    job = FIRST_JOB + 1 + PLANTED.index(pattern)

    found = json.loads(diagnose(job, "--cluster=small", "--json", status=1).stdout)

    assert found["gpus"] == 16
    assert [(each["pattern"], each["job"]) for each in found["patterns"]] == [(pattern, str(job))]


def test_healthy_gpus_at_their_power_cap_show_no_pattern(diagnose):
    for subject in (FIRST_JOB, "gpu[01-02]", "gpu19, gpu20"):
        assert diagnose(subject, "--cluster=small", status=0).stdout.startswith("No known pattern in 16 GPUs")


@pytest.mark.parametrize(("subject", "gap"), [("t1", "60 min"), (50, "(29|30) min")])
def test_pcie_traffic_is_no_blocked_job_and_a_lost_gpu_is_not_called_healthy(diagnose, subject, gap):
    said = diagnose(subject, "--cluster=tricky", status=0).stdout

    assert said.startswith("No known pattern in 1 GPU")
    assert re.search(f"No utilisation was measured on t1 gpu1 for up to {gap}", said)


def test_a_diagnosis_of_a_node_gives_the_gpu_and_the_evidence(diagnose):
    said = diagnose("gpu03,gone", "--cluster=small", "--last=2h", status=1)

    assert "Thermal throttling: gpu03 gpu5 (job 4701)" in said.stdout
    assert re.search(r"up to (8\d|90) C: the clock fell from 15\d\d to 14\d\d MHz", said.stdout)
    assert "no metrics of gone" in said.stderr


def test_the_watchs_stall_takes_the_place_of_a_guess_and_names_the_culprit(diagnose):
    said = diagnose(4701, "--cluster=watched", status=1).stdout
    found = json.loads(diagnose(4701, "--cluster=watched", "--json", status=1).stdout)

    assert "Stalled job: rank 11 on gpu4 (job 4701)\n  The job stood still for 48 min" in said
    assert "`sanity-check watch 4701`" in said
    assert [(each["pattern"], each["gpus"], each["watch"]) for each in found["patterns"]] == [
        (
            "stalled-job",
            {"gpu4": []},
            {"kind": "host", "seconds": 2880, "over": False, "culprits": [{"rank": 11, "node": "gpu4"}]},
        )
    ]
    assert found["outranked"] == [{"pattern": "blocked-job", "job": "4701"}]
    assert (found["pace"]["ranks"], found["pace"]["stalled"]) == (16, True)


def test_a_straggler_is_put_on_its_own_node_and_not_on_the_one_that_gathers_the_job(diagnose):
    (found,) = json.loads(diagnose("gpu6", "--cluster=watched", "--json", status=1).stdout)["patterns"]

    assert (found["pattern"], found["job"], found["watch"]["cause"]) == ("straggler", "4702", "hardware")
    assert found["watch"]["stragglers"] == [
        pytest.approx({"rank": 9, "node": "gpu6", "slower": 0.25, "cost": 1 / 6, "gpu_hours_lost": 16 / 6})
    ]
    assert diagnose("gpu5", "--cluster=watched", status=0).stdout.startswith("No known pattern")


def test_a_short_stall_is_a_pattern_only_while_it_lasts_and_needs_no_gpu_metrics(diagnose):
    healthy = diagnose(4700, "--cluster=watched", status=0).stdout

    assert "16 ranks, steps of 1.25 s, 22% of the time in NCCL, 1 stall of 2 min in all." in healthy
    assert "Stalled job: no rank named (job 4703)" in diagnose(4703, "--cluster=watched", status=1).stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "name nodes or a job"),
        (["gpu01"], 2, "--cluster among: small, tricky, vast, watched"),
        (['gpu01"} or up{a="'], 2, "is not a node's name"),
        (["4700_3"], 2, "SLURM_JOB_ID"),
        (["gpu01", "--from=2026-02-30"], 2, "is no time"),
        (["gpu01", "--last=100d"], 2, "at most 92 days"),
        (["gpu.1", "--cluster=small"], 3, "no metrics of gpu.1"),
        (["99", "--cluster=small"], 3, "no metrics of job 99"),
    ],
)
def test_diagnose_says_what_is_wrong(diagnose, arguments, status, message):
    assert message in diagnose(*arguments, status=status).stderr


def test_the_server_passes_on_no_query_and_changes_nothing(page):
    def status(path, method="GET", **parameters):
        return fetch(f"{page}{path}?{urlencode(parameters)}", method)[0]

    assert status("api/chart", name="temperature", cluster="small") == 200
    assert status("api/chart", name="sanity_gpu_up") == 400
    assert status("api/snapshot", name="step", cluster="watched") == 400
    assert status("api/chart", name="temperature", job="1 or up") == 400
    assert status("api/chart", name="temperature", nodes=".*") == 400
    assert status("api/v1/query", query="up") == 404
    assert status("api/overview", "POST") >= 400
    assert (
        fetch_json(f"{page}api/overview?" + urlencode({"cluster": 'small"} or sanity_gpu_up{a="$scope'}))["nodes"] == []
    )


def test_the_page_shows_a_cluster_then_a_job_then_a_node(browser, page, fleets):
    browser.open(f"{page}?to={fleets[1]}&last=2h")
    assert DRAIN_REASON in browser.text("#attention")
    assert MARKUP in browser.text("#attention")
    assert browser.text("#verdict") == "8 patterns in 160 GPUs."
    assert lines_of(browser, "temperature") == ["highest", "mean", "lowest"]
    assert "mean of 160 GPUs" in browser.text("#key")
    assert browser.evaluate(f"{chart_of('slowdown')}.data.datasets[0].data.at(-1).y") == 1
    assert browser.evaluate(f"{chart_of('clock')}.data.datasets[2].data.at(-1).y") == pytest.approx(345, rel=0.05)
    assert re.search(r"memory leak\s+gpu05 gpu0-7; gpu06 gpu0-7, job 4702", browser.text("#attention"))
    assert "NVLink" in browser.text("#lacking")

    choose(browser, job="4702")
    assert browser.text("#diagnosis h3") == "Memory leak"
    assert lines_of(browser, "memory") == [f"gpu0{node} gpu{gpu}" for node in (5, 6) for gpu in range(8)]
    assert browser.evaluate(f"{chart_of('memory')}.data.datasets[0].data.at(-1).y") == pytest.approx(90, abs=1)

    assert browser.text("#key").splitlines() == lines_of(browser, "memory")

    choose(browser, job="", nodes="gpu19")
    assert lines_of(browser, "cpu") == ["gpu19"]
    assert re.search(r"slow\s+4690\s+prolog\s+gpu19", browser.text("#runs"))
    assert [is_marked(browser, "power", fleets[1] - 60 * ago, "slow") for ago in (84, 60)] == [True, False]

    browser.driver.back()
    wait_until("the job again", lambda: "Memory leak" in browser.text("#diagnosis"))


def test_the_page_hides_no_fault_and_shows_no_zero_for_what_it_lacks(browser, page, fleets):
    browser.open(f"{page}?cluster=tricky&to={fleets[1]}&nodes=t2")
    assert re.search(r"GPUs\s+\u2013\s+no data\s+Failed checks\s+1\s", browser.text("#tiles"))
    assert "xid79" in browser.text("#attention")
    assert browser.text("#jobs") == "No data."

    choose(browser, nodes="", job="50")
    assert re.search(r"fault\s+50\s+prolog\s+t2", browser.text("#runs"))
    assert "No utilisation was measured on t1 gpu1" in browser.text("#verdict")


def test_the_page_lists_the_hardwares_verdicts_first_and_heads_a_job_with_its_own(browser, page, fleets):
    browser.open(f"{page}?cluster=tricky&to={fleets[1]}")
    assert re.search(r"hardware\s+60\s+1\s+t2", browser.text("#failed-jobs tbody tr"))
    assert "no cause found" not in browser.text("#failed-jobs")
    assert browser.evaluate("document.querySelectorAll('#failed-jobs tbody tr').length") == 50
    assert browser.text("#job-verdict") == ""

    browser.click("#failed-jobs tbody a")
    assert browser.text("#job-verdict").startswith(f"Job 60, try 1: the hardware failed: t2: {MARKUP}")
    assert "Advice on hardware." in browser.text("#job-verdict")

    choose(browser, job="50")
    assert (browser.text("#job-verdict"), browser.text("#failed-jobs")) == ("", "")


def test_the_page_lists_watched_jobs_by_trouble_and_gives_a_job_its_pace(browser, page, fleets):
    browser.open(f"{page}?cluster=watched&to={fleets[1]}&last=2h")
    listed = browser.text("#watched-jobs")
    assert re.findall(r"^(\d+)\s+user", listed, re.MULTILINE) == ["4701", "4703", "4702", "4700"]
    assert re.search(r"4702\s+user2\s+16\s+1.5 s\s+35%\s+0\s+straggler, by its hardware rank 9 on gpu6", listed)
    assert "17% of the job's time and 2.7 GPU-hours" in listed
    assert len(re.findall(r"gpu4\s+stalled job\s+rank 11 on gpu4, job 4701", browser.text("#attention"))) == 1
    assert browser.text("#job-watch") == ""

    choose(browser, job="4702")
    assert browser.text("#job-watch").startswith("Straggler, by its hardware: rank 9 on gpu6")
    assert re.search(r"Step time\s+1.5 s.*Waiting share\s+35%", browser.text("#job-watch"), re.DOTALL)
    assert browser.text("#diagnosis h3") == "Straggler, by its hardware"
    for name, last in (("step", 1.5), ("waiting", 35)):
        assert browser.evaluate(f"{chart_of(name)}.data.datasets[0].data.at(-1).y") == last

    # This node neither gathers the job nor straggles.
    choose(browser, job="", nodes="gpu2")
    assert re.findall(r"^(\d+)\s+user", browser.text("#watched-jobs"), re.MULTILINE) == ["4700"]
    assert (browser.text("#job-watch"), browser.text("#chart-step")) == ("", "")


def test_the_range_is_chosen_by_button_by_date_and_by_dragging(browser, page):
    from selenium.webdriver import ActionChains

    def shown_seconds():
        return browser.evaluate(f"(x => x.max - x.min)({chart_of('utilisation')}.scales.x)")

    browser.open(f"{page}?nodes=gpu01")
    assert shown_seconds() == 6 * 3600
    for hours in (12, 24):
        browser.click(f"[value='{hours}h']")
        assert shown_seconds() == hours * 3600

    browser.click("[value=custom]")
    browser.evaluate("document.forms[0].from.valueAsNumber += 22 * 3600e3")
    browser.click("[type=submit]")
    assert shown_seconds() in (3600, 2 * 3600, 3 * 3600)  # the clocks may have changed overnight

    canvas = browser.find("#chart-utilisation canvas")
    ActionChains(browser.driver).drag_and_drop_by_offset(canvas, 90, 0).perform()
    browser.settle()
    assert 600 < shown_seconds() < 3600


def test_a_thousand_nodes_make_a_small_page_from_which_one_can_be_reached(browser, page, fleets):
    browser.open(f"{page}?cluster=vast&to={fleets[1]}&last=7m")

    assert re.search(r"Nodes\s+1,000.*GPUs\s+8,000", browser.text("#tiles"), re.DOTALL)
    assert browser.evaluate("document.querySelector('#map canvas').clientHeight") < 600
    assert browser.evaluate("document.querySelectorAll('*').length") < 6000
    assert lines_of(browser, "temperature") == ["highest", "mean", "lowest"]
    assert DRAIN_REASON in browser.text("#attention")
    assert re.search(r"gpu0003\s+slowed\s+gpu5 is slowed by heat", browser.text("#attention"))

    browser.click("#verdict button")
    wait_until("the diagnosis", lambda: not browser.text("#verdict").startswith("Reading"))
    assert browser.text("#verdict") == "2 patterns in 8,000 GPUs."
    assert "slowed" not in browser.text("#attention")
    browser.click("#map canvas")
    assert len(lines_of(browser, "temperature")) == 8


def test_the_page_says_when_there_is_no_data_and_when_prometheus_is_down(browser, page, tmp_path):
    browser.open(f"{page}?job=99")
    assert browser.text("#notice").startswith("There is no data for job 99")
    choose(browser, nodes="gpu[1-")
    assert "gpu[1-" in browser.text("#notice")

    with prometheus_over(tmp_path) as prometheus, dashboard_over(prometheus) as empty:
        browser.open(empty)
        assert f"Prometheus at {prometheus} has no data" in browser.text("#notice")
    with dashboard_over(prometheus.replace("//", "//name:secret@")) as orphan:
        browser.open(orphan)
        assert f"Prometheus at {prometheus} does not answer" in browser.text("#notice")
        assert browser.text("#view") == ""
    assert "does not answer" in execute(COMMAND, "diagnose", "n1", "--prometheus", prometheus, status=3).stderr
