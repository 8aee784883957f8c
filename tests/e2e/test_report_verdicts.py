"""`sanity-check report` of failed jobs and of arrays, as JSON and in Chromium, over made-up records and squeue."""

import json
import sys

import pytest

from programs import BUILD, execute

pytest_plugins = ["browser"]
MARKUP = "</script><img src=x onerror=alert(1)>&amp;"
SQUEUE = """#!{python}
import json, sys
with open("{folder}/calls", "a") as calls:
    print(*sys.argv, file=calls)
options = dict(word.split("=", 1) for word in sys.argv if "=" in word)
for job in json.load(open("{folder}/jobs.json")):
    if options["--jobs"] in (job["JobID"], job["ArrayJobID"], job["ArrayJobID"] + "_" + job["ArrayTaskID"]):
        print("".join(job.get(field.split(":")[0], "N/A") + "\\x1f" for field in options["--Format"].split(",")))
"""


class Site:
    def __init__(self, folder):
        self.folder = folder
        (folder / "conf").write_text(f'shared_dir = "{folder}"; slurm = {{ bin_dir = "{folder}"; }};')

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(json.dumps(content))

    def store(self, job, stage, verdict_of_gemm="pass", **more):
        findings = [{"check": "gemm", "node": "n2", "device": "gpu3", "verdict": verdict_of_gemm}]
        record = {"format": 1, "job": job, "stage": stage, "node": "n2", "findings": findings, **more}
        self.write(f"jobs/{job}/0.{stage}.n2.json", record)

    def store_job(self, job, cause=None, **more):
        self.store(job, "prolog")
        self.store(job, "gate", **more)
        if cause:
            verdict = {"cause": cause, "nodes": ["n2"], "evidence": f"n2: {MARKUP}", "advice": f"Do {MARKUP}"}
            self.store(job, "postmortem", "fault" if cause == "hardware" else "pass", verdict=verdict, **more)

    def store_array(self):
        """Its last task has the array's id, 7."""
        for task, (job, cause) in enumerate([(8, "program"), (9, "program"), (10, "hardware"), (7, None)]):
            self.store_job(job, cause, array=7, task=str(task))
            self.write(f"arrays/7/{task}.json", job)

    def tell_slurm(self, jobs):
        self.write("jobs.json", jobs)
        (self.folder / "squeue").write_text(SQUEUE.format(python=sys.executable, folder=self.folder))
        (self.folder / "squeue").chmod(0o755)

    def report(self, *arguments, status):
        command = [BUILD / "bin/sanity-check", "report", "--config", self.folder / "conf"]
        return execute(*command, *arguments, status=status).stdout

    def show(self, browser, job, status):
        """Returns the tone of the page's banner."""
        (self.folder / "page.html").write_text(self.report(job, "--html", status=status))
        browser.open((self.folder / "page.html").as_uri())
        assert browser.evaluate("document.images.length") == 0
        return browser.evaluate("document.querySelector('#verdict').classList[1]")


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_json_has_the_verdict_and_keeps_the_postmortem_apart(site):
    site.store_job(7, "hardware")
    site.store_job(8)

    report = json.loads(site.report(7, "--json", status=1))
    [attempt] = report["tries"]
    assert (report["state"], report["job_failed"], report["tasks"]) == ("failed", True, [])
    assert report["verdict"] == attempt["verdict"]
    assert report["verdict"] == {
        "cause": "hardware",
        "nodes": ["n2"],
        "device": "",
        "evidence": f"n2: {MARKUP}",
        "advice": f"Do {MARKUP}",
        "headline": f"the hardware failed: n2: {MARKUP}",
    }
    assert [[each["verdict"] for each in attempt[key]] for key in ("findings", "postmortem_findings")] == [
        ["pass"],
        ["fault"],
    ]
    assert json.loads(site.report(8, "--json", status=0))["verdict"] is None


@pytest.mark.parametrize(
    ("cause", "status", "tone", "lead"),
    [
        ("hardware", 1, "fault", "The hardware failed"),
        ("node-failure", 1, "fault", "A node failed"),
        ("program", 0, "warn", "The program failed"),
        ("preemption", 0, "warn", "The job was preempted"),
        ("unknown", 0, "warn", "No cause was found"),
    ],
)
def test_a_page_is_headed_by_the_verdict_and_the_advice(browser, site, cause, status, tone, lead):
    site.store_job(7, cause)

    assert site.show(browser, 7, status) == tone
    assert browser.text("#verdict p") == f"{lead}: n2: {MARKUP}"
    assert browser.text("#verdict p + p") == f"Do {MARKUP}"
    assert "checks failed" not in browser.text("#verdict")
    assert browser.evaluate("document.querySelectorAll('#tries .pass').length") == 0
    assert "postmortem of try 1" in browser.text("#postmortem")


def test_a_page_is_not_green_for_a_job_that_failed_without_a_verdict_or_met_a_fault(browser, site):
    site.store_job(7)
    assert site.show(browser, 7, 0) == "pass"

    site.store(7, "epilog", job_failed=True)
    assert site.show(browser, 7, 0) == "warn"
    assert browser.text("#verdict").startswith("Job failed")

    site.store(7, "epilog", findings=[{"check": "kernel-log", "node": "n2", "verdict": "fault", "cause": "hardware"}])
    assert site.show(browser, 7, 0) == "warn"
    assert browser.text("#verdict p").startswith("It met a hardware fault: n2")


def test_an_array_and_its_tasks_are_found_after_slurm_has_forgotten_them(site):
    site.store_array()

    report = json.loads(site.report(7, "--json", status=1))
    assert (report["job"], report["state"], report["verdict"]) == (7, "passed", None)
    assert [(task["task"], task["job"]) for task in report["tasks"]] == [(0, 8), (1, 9), (2, 10), (3, 7)]
    assert site.report(7, status=1).startswith("array 7, 4 tasks: the hardware failed in 1, the program failed in 2")
    assert site.report("7_2", status=1).startswith("job 10: the hardware failed")
    assert site.report("7_3", status=0).startswith("job 7: passed")


def test_slurm_is_asked_twice_for_a_thousand_tasks(site):
    tasks = [{"JobID": str(8 + task), "ArrayTaskID": str(task), "State": "FAILED"} for task in range(600)]
    tasks += [{"JobID": "7", "ArrayTaskID": str(task), "State": "PENDING"} for task in range(600, 1000)]
    tasks[5]["admin_comment"] = "[sanity-verdict#0 node-failure n2 went silent]"
    site.tell_slurm([task | {"ArrayJobID": "7"} for task in tasks])

    assert site.report(7, status=1).splitlines()[:2] == [
        "array 7, 1000 tasks: a node failed in 1, 599 failed with no verdict, 400 waiting",
        "task 5: a node failed: n2 went silent",
    ]
    assert len((site.folder / "calls").read_text().splitlines()) == 2
    assert site.report(13, status=1).startswith("job 13: a node failed")


def test_the_page_of_an_array_leads_with_the_hardware(browser, site):
    site.store_array()

    assert site.show(browser, 7, 1) == "fault"
    assert browser.text("#verdict p") == "4 tasks: the hardware failed in 1, the program failed in 2, 1 passed"
    assert f"The hardware failed: n2: {MARKUP}" in browser.text("#tasks tbody tr")
    assert "Such as 7_0: The program failed" in browser.text("#tasks tbody tr + tr")
