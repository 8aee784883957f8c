"""The notifier alone: records go in, and messages come out at a server on loopback."""

import base64
import itertools
import json
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from programs import BUILD, CEILING_SECONDS


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        site = self.server.site
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/stuck":
            site.other_came_first = site.delivered.wait(CEILING_SECONDS)
        site.requests.append((time.time(), self.path, self.headers))
        status = site.statuses.pop(0) if site.statuses else 200
        if status == 200:
            site.messages.append(body)
            site.delivered.set()
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        if status != 200 and site.retry_after:
            self.send_header("Retry-After", site.retry_after())
        self.end_headers()

    def do_CONNECT(self):
        self.server.site.requests.append((time.time(), self.path, self.headers))
        self.send_response(407)
        self.end_headers()

    def log_message(self, *_):
        pass


class Site:
    """Nodes with a state_dir each, a shared_dir, and a stand-in for sinfo."""

    def __init__(self, folder, port):
        self.folder = folder
        self.url = f"http://127.0.0.1:{port}"
        self.settings = f'webhooks = ( {{ url = "{self.url}/s3cret"; }} );'
        self.shared = folder / "shared"
        self.messages = []
        self.statuses = []
        self.requests = []
        self.retry_after = None
        self.delivered = threading.Event()
        self.clock = itertools.count(1000)
        self.drain()

    def script(self, name, code):
        (self.folder / name).write_text(f"#!/bin/sh\n{code}\n")
        (self.folder / name).chmod(0o755)
        return self.folder / name

    def drain(self, **times):
        drained = {"StateComplete": "idle+drain", "Reason": "sanity: gemm (job 7)"}
        rows = ({"NodeList": node, "TimeStamp": since, **drained} for node, since in times.items())
        (self.folder / "drains").write_text(json.dumps(list(rows)))
        self.script(
            "sinfo",
            f"exec python3 - \"$@\" <<'END'\nimport json, re, sys\n"
            f"for row in json.load(open('{self.folder}/drains')):\n"
            "    print(''.join(f'{row.get(field, 0)}\\x1f' for field in re.findall(r'(\\w+):0', sys.argv[-1])))\nEND",
        )

    def record(self, node, verdict="fault", check="gemm", **fields):
        finding = {"check": check, "node": node, "device": "gpu3", "verdict": verdict, "summary": "wrong result"}
        record = {"format": 1, "job": 7, "restart": 0, "stage": "prolog", "node": node, "user": "ada"}
        if verdict == "fault":
            record |= {"reason": f"{node}: gemm gpu3 wrong result", "fate": "requeued", "drained": [node]}
        record |= {"time": next(self.clock), "findings": [finding]} | fields
        job = self.folder / f"shared/jobs/{record['job']}"
        job.mkdir(parents=True, exist_ok=True)
        self.folder.joinpath("shared").chmod(0o755)
        (job / f"{record['restart']}.{record['stage']}.{node}.json").write_text(json.dumps(record))
        return record

    def observed(self, node, job, **finding):
        """A failure that leaves the node in service."""
        finding = {"check": "gemm", "node": node, "verdict": "fault", "reason": "hung", "detail": "in 3"} | finding
        return self.record(node, job=job, fate="ran", drained=[], findings=[finding])

    def change(self, node, **fields):
        return self.record(node, "pass", job=0, stage="retest", user="", findings=[], **fields)

    def notify(self, *records, status=0):
        """All at once, as on several nodes. Returns the log."""
        for record in records:
            home = self.folder / record["node"]
            home.mkdir(exist_ok=True)
            shared = f'shared_dir = "{self.shared}";' if self.shared else ""
            (home / "sanity-check.conf").write_text(
                f'state_dir = "{home}/state"; {shared} slurm = {{ bin_dir = "{self.folder}"; }};'
                f"notify = {{ {self.settings} }};"
            )

        def run(record):
            result = subprocess.run(
                [BUILD / "libexec/sanity-check/notify", "0"],
                input=json.dumps(record),
                env={"SLURM_CONF": str(self.folder / record["node"] / "slurm.conf")},
                capture_output=True,
                text=True,
                timeout=CEILING_SECONDS,
            )
            assert result.returncode == status, result.stderr
            return result.stderr

        with ThreadPoolExecutor(len(records)) as pool:
            return "".join(pool.map(run, records))

    def told(self, key):
        return [message[key] for message in self.messages]


@pytest.fixture
def site(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.site = Site(tmp_path, server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server.site
        server.shutdown()


def test_nodes_that_fail_together_make_one_message(site):
    failed = [f"n{number}" for number in range(1, 7)]
    site.notify(*(site.record(node) for node in failed), site.record("n7", "pass"))
    (message,) = site.messages
    assert (message["schema"], message["job"], message["user"], message["fate"]) == (1, 7, "ada", "requeued")
    assert message["events"] == ["failed", "requeued", "drained"]
    assert message["nodes"] == message["drained"] == failed
    assert "n2: gemm gpu3 wrong result" in message["reasons"]


def test_a_late_node_is_told_of_only_if_it_was_drained(site):
    site.notify(site.record("n1"))
    site.notify(site.record("n2", drained=[]))
    site.notify(site.record("n3"))
    site.notify(site.record("n4", restart=1))
    assert site.told("nodes") == [["n1"], ["n3"], ["n4"]]
    assert site.told("follow_up") == [False, True, False]


@pytest.mark.parametrize("shared", [None, "drains/not-a-folder"])
def test_without_a_usable_shared_dir_slurm_settles_who_tells(site, shared):
    site.shared = shared and site.folder / shared
    site.drain(n1=101, n2=100, n3=100)
    site.notify(site.record("n1"), site.record("n2"), site.record("n3"))
    assert site.told("drained") == [["n1", "n2", "n3"]]


def test_with_neither_shared_dir_nor_state_dir_nor_slurm_it_still_tells(site):
    site.shared = None
    site.script("sinfo", "exit 1")
    (site.folder / "n1").mkdir()
    (site.folder / "n1/state").write_text("")
    site.notify(site.record("n1"))
    assert site.told("nodes") == [["n1"]]


def test_passes_and_the_owners_word_cause_nothing(site):
    site.notify(site.record("n1", "pass"), site.record("n2", "warn"), site.record("n3", stage="gate"))
    assert not site.messages


def test_observing_says_what_would_have_been_done(site):
    site.notify(site.record("n1", fate="ran", drained=[], notes=["Enforcing would have drained n1."]))
    assert site.told("events") == [["failed"]]
    assert "Enforcing would have drained n1." in site.messages[0]["text"]


def test_the_site_chooses_its_events(site):
    site.settings += 'events = ["held"];'
    site.notify(site.record("n1"))
    site.notify(site.record("n1", job=8, fate="held"))
    assert site.told("job") == [8]


def test_a_streak_of_inconclusive_checks_is_told_once(site):
    site.settings += "inconclusive_in_a_row = 2;"
    for job, verdict in enumerate(["inconclusive"] * 3 + ["pass"] + ["inconclusive"] * 2, start=1):
        site.notify(site.record("n1", verdict, job=job))
        site.notify(site.record("n1", "pass", check="host", job=0, stage="sweep"))
    assert site.told("job") == [2, 6]
    assert site.told("events") == [["inconclusive"]] * 2


def test_a_sweep_that_fails_as_before_is_not_told_again(site):
    for verdict in ("fault", "fault", "pass", "fault"):
        site.notify(site.record("n1", verdict, job=0, stage="sweep", fate="ran", drained=[]))
    assert len(site.messages) == 2


def test_a_node_that_turns_jobs_away_is_told_of_once_until_it_is_ready(site):
    def prolog(job, verdict, reason):
        finding = {"check": "gpu", "node": "n1", "verdict": verdict, "reason": reason, "detail": "held by python"}
        site.notify(site.record("n1", verdict, job=job, findings=[finding], drained=[]))
        return len(site.messages)

    unready = ("fault", "not-ready")
    looks = [unready, unready, ("pass", "none"), unready, ("fault", "unhealthy")]
    assert [prolog(job, *look) for job, look in enumerate(looks, 1)] == [1, 1, 1, 2, 3]


@pytest.mark.parametrize("shared", [True, False])
def test_a_node_is_told_of_once_and_again_after_its_resume(site, shared):
    site.shared = site.shared if shared else None
    site.notify(*(site.observed("n1", job) for job in range(1, 5)))
    site.notify(site.observed("n1", 5))
    site.notify(site.change("n1", resumed=True, by="scontrol"))
    site.notify(site.observed("n1", 6))
    assert site.told("events") == [["failed"], ["resumed"], ["failed"]]
    assert len(set(site.told("key"))) == 3


def test_a_node_that_was_left_out_or_not_heard_of_is_told_of_by_its_next_job(site):
    site.statuses = [404]
    site.notify(site.observed("n1", 1))
    site.notify(site.observed("n2", 1))
    for job in (2, 3):
        site.notify(site.observed("n1", job))
        site.notify(site.observed("n2", 10 + job))
    assert site.told("job") == [2, 12]


def test_the_brake_that_trips_over_a_known_node_is_told_once(site):
    site.drain(n9=100)
    site.notify(site.observed("n1", 1))
    for job in (2, 3):
        site.notify(site.observed("n1", job) | {"spared": ["n1"]})
    assert site.told("events") == [["failed"], ["failed", "brake"]]


def test_a_resume_says_who_and_why(site):
    site.notify(site.record("n1"))
    resume = site.change("n1", resumed=True, repaired=True, by="grace", comment="RT#12 <b>")
    site.notify(resume)
    site.notify(resume)
    _, message = site.messages
    assert (message["events"], message["by"], message["comment"]) == (["resumed", "repaired"], "grace", "RT#12 <b>")
    assert message["text"].splitlines() == [
        "sanity-check: n1 was repaired and resumed by grace",
        "Note: RT#12 <b>",
        "It was drained as: sanity: gemm gpu3 wrong result",
        "See: sanity-check history n1",
    ]


def test_a_remedy_is_told(site):
    site.notify(site.change("n1", remedy="gpu-reset"))
    assert (site.told("events"), site.told("remedy")) == ([["remedied"]], ["gpu-reset"])
    assert "a GPU reset was begun on n1" in site.messages[0]["text"]


@pytest.mark.parametrize("drill", ["wrong-gemm", ""])
def test_a_drill_is_marked_everywhere(site, drill):
    command = site.script("command", f'echo "$SANITY_DRILL" >>{site.folder}/told')
    on_drain = site.script("on-drain", f'echo "$SANITY_DRILL $2" >{site.folder}/drained')
    site.settings = f'webhooks = ( {{ url = "{site.url}"; }}, {{ url = "{site.url}"; format = "slack"; }} );'
    site.settings += f'command = ["{command}"]; on_drain = ["{on_drain}"];'
    site.notify(site.observed("n1", 7, drill=drill) | {"drained": ["n1"]})
    site.notify(site.change("n1", resumed=True, by="grace"))
    marked = bool(drill)
    assert [text.startswith("sanity-check: DRILL: ") for text in site.told("text")] == [marked] * 4
    assert [message["drill"] for message in site.messages if "schema" in message] == [marked] * 2
    assert (site.folder / "told").read_text().split() == [f"{marked:d}"] * 2
    assert (site.folder / "drained").read_text() == f"{marked:d} sanity: gemm hung in 3{' (drill)' * marked}\n"


def test_a_real_fault_beside_a_drill_is_no_drill(site):
    site.notify(site.observed("n1", 7, drill="hang-gemm"), site.observed("n2", 7))
    assert (site.told("drill"), site.told("drilled")) == ([False], [["n1"]])
    assert "Only a drill: n1" in site.messages[0]["text"]


def test_nodes_that_must_speak_for_themselves_share_a_key(site):
    site.shared = None
    site.notify(site.observed("n1", 7), site.observed("n2", 7))
    assert site.told("key") == ["job7.0.prolog"] * 2


def test_the_brake_is_told_once_for_each_trip(site):
    site.settings += 'events = ["brake"];'
    for job, latest_drain in ((1, 100), (2, 100), (3, 900), (4, 900)):
        site.drain(n9=latest_drain)
        site.notify(site.record(f"n{job}", job=job, drained=[], spared=[f"n{job}"], fate="held"))
    assert site.told("job") == [1, 3]


def test_slack_gets_text_that_cannot_be_markup(site):
    (site.folder / "url").write_text(site.url + "\n")
    site.settings = f'webhooks = ( {{ url_file = "{site.folder}/url"; format = "slack"; }} );'
    site.notify(site.record("n1", reason="<!channel> & *all*"))
    (message,) = site.messages
    assert "job 7 of ada" in message["text"]
    assert "&lt;!channel&gt; &amp; *all*" in message["text"]
    assert message["mrkdwn"] is False


def test_a_busy_endpoint_is_tried_again(site):
    site.statuses = [503]
    assert "webhook 1: delivered" in site.notify(site.record("n1"))
    assert len(site.messages) == 1


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_waited_for_and_the_key_stays(site, as_date):
    site.statuses = [429]
    site.retry_after = lambda: formatdate(time.time() + 4, usegmt=True) if as_date else "3"
    site.notify(site.record("n1"))
    (first, _, refused), (second, _, taken) = site.requests
    assert second - first >= 2
    assert refused["Idempotency-Key"] == taken["Idempotency-Key"] == site.messages[0]["key"]


@pytest.mark.parametrize("wait", ["3600", "Fri, 31 Dec 2100 23:59:59 GMT"])
def test_a_wait_past_the_limit_ends_the_delivery(site, wait):
    site.statuses = [503]
    site.retry_after = lambda: wait
    assert "not delivered: HTTP status 503, and it asks for a further wait" in site.notify(site.record("n1"))
    assert len(site.requests) == 1


def test_a_proxy_gets_its_password_from_a_file_and_is_left_out_where_the_site_says(site):
    (site.folder / "proxy").write_text(site.url.replace("//", "//ada:s3cret@") + "\r\n")
    far = site.url.replace("127.0.0.1", "localhost")
    urls = (f"{far}/far", f"{site.url}/near", far.replace("http", "https"))
    site.settings = "webhooks = ( " + ", ".join(f'{{ url = "{url}"; }}' for url in urls) + " );"
    site.settings += f'proxy = {{ url_file = "{site.folder}/proxy"; except = ["127.0.0.1"]; }};'
    log = site.notify(site.record("n1"))
    password = "Basic " + base64.b64encode(b"ada:s3cret").decode()
    seen = {path: headers["Proxy-Authorization"] for _, path, headers in site.requests}
    assert seen == {f"{far}/far": password, "/near": None, far.removeprefix("http://"): password}
    assert "webhook 3: not delivered: HTTP status 407 from the proxy" in log
    assert "s3cret" not in log


@pytest.mark.parametrize(
    ("proxy", "cause"),
    [('url = "ftp://127.0.0.1";', "kind of proxy"), ('url = "127.0.0.1:1"; url_file = "/p";', "not both")],
)
def test_a_proxy_that_cannot_work_is_refused(site, proxy, cause):
    site.settings += f"proxy = {{ {proxy} }};"
    assert cause in site.notify(site.record("n1"), status=2)


def test_a_proxy_that_cannot_be_read_is_not_gone_around(site):
    site.settings += f'proxy = {{ url_file = "{site.folder}/absent"; }};'
    assert "cannot be read" in site.notify(site.record("n1"))
    assert not site.requests


@pytest.mark.parametrize("status", [302, 404])
def test_a_refusal_is_logged_without_the_url(site, status):
    site.statuses = [status]
    log = site.notify(site.record("n1"))
    assert f"not delivered: HTTP status {status}" in log
    assert "s3cret" not in log
    assert not site.messages


def test_only_http_is_spoken(site):
    (site.folder / "url").write_text(f"file://{site.folder}/s3cret")
    site.settings = f'webhooks = ( {{ url_file = "{site.folder}/url"; }} );'
    log = site.notify(site.record("n1"))
    assert "does not begin with http" in log
    assert "s3cret" not in log


def test_a_stuck_endpoint_does_not_hold_up_the_next(site):
    site.settings = f'webhooks = ( {{ url = "{site.url}/stuck"; }}, {{ url = "{site.url}"; }} );'
    assert "not delivered" not in site.notify(site.record("n1"))
    assert site.other_came_first


def test_commands_run_once_for_the_incident_and_once_for_each_drained_node(site):
    command = site.script("command", f"cat >>{site.folder}/told")
    on_drain = site.script("on-drain", f'echo "$1|$2|$3|$SANITY_NODE|$SANITY_JOB" >>{site.folder}/drained')
    site.settings = f'command = ["{command}"]; on_drain = ["{on_drain}", "$(true)"];'
    first = site.record("n1")
    site.notify(first, site.record("n2"), site.record("n3", drained=[]))
    site.notify(first)
    assert json.loads((site.folder / "told").read_text())["nodes"] == ["n1", "n2", "n3"]
    assert sorted((site.folder / "drained").read_text().splitlines()) == [
        f"$(true)|{node}|sanity: gemm gpu3 wrong result|{node}|7" for node in ("n1", "n2")
    ]


def test_a_record_that_cannot_be_read_is_logged(site):
    assert "nobody was notified" in site.notify({"node": "n1"}, status=2)
