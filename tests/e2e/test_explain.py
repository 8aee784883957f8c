"""`sanity-check explain`, and the live check of the same messages, which need no cluster."""

import gzip
import json
import subprocess

import pytest

from programs import BUILD, CEILING_SECONDS, execute

COMMAND = BUILD / "bin/sanity-check"
HEALTHY, DRAIN, USAGE = 0, 1, 2
BUG = "NVRM: Xid (PCI:0000:1b:00): 31, pid=77, name=train, Ch 00000002, MMU Fault"
LOST = "NVRM: Xid (PCI:0000:9d:00): 79, GPU has fallen off the bus."
LOG = f"[ 0.1] Linux version 6.8.0\n[ 5.0] {BUG}\n[ 6.0] {BUG}\n[ 9.0] {LOST}\n"


@pytest.fixture
def explain(tmp_path):
    def run(log, *options, status, settings=""):
        (tmp_path / "site.conf").write_text(settings)
        (tmp_path / "log").write_bytes(log.encode() if isinstance(log, str) else log)
        return execute(
            COMMAND, "explain", tmp_path / "log", "--config", tmp_path / "site.conf", *options, status=status
        )

    return run


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_json_lists_each_event_with_its_line(explain, encoding, ending):
    report = json.loads(explain(LOG.replace("\n", ending).encode(encoding), "--json", status=DRAIN).stdout)

    assert report["schema"] == 1
    assert [(event["line"], event["code"], event["pci"], event["verdict"]) for event in report["events"]] == [
        (2, "xid31", "0000:1b:00", "app"),
        (3, "xid31", "0000:1b:00", "app"),
        (4, "xid79", "0000:9d:00", "drain"),
    ]


def test_text_leads_with_the_gravest_event_and_its_next_step(explain):
    lines = explain(LOG, status=DRAIN).stdout.splitlines()

    assert lines[0] == "drain  Xid 79, fell off the bus at 0000:9d:00 (line 4)"
    assert "power-cycle" in lines[1]
    assert lines[2].endswith("(2 times, lines 2 to 3)")


def test_a_users_bug_and_an_empty_log_are_nothing_against_the_node(explain):
    assert "nothing against the node" in explain(BUG, status=HEALTHY).stdout
    assert json.loads(explain("", "--json", status=HEALTHY).stdout)["events"] == []


def test_a_quoted_xid_is_mentioned_but_not_judged(explain):
    assert "not judged: 1" in explain(f"Mar  4 09:15:02 n1 monitor[3]: {LOST}", status=HEALTHY).stdout


def test_the_sites_overrides_apply(explain):
    explain(LOG, status=HEALTHY, settings='kernel_log = { overrides = ( { code = "xid79"; verdict = "warn"; } ); };')


def test_standard_input_is_read_past_a_huge_line():
    log = b"x" * 20_000_000 + b"\n" + LOST.encode()
    command = [COMMAND, "explain", "--json", "--config", "/dev/null"]
    result = subprocess.run(command, input=log, capture_output=True, timeout=CEILING_SECONDS)

    assert [event["line"] for event in json.loads(result.stdout)["events"]] == [2]


def test_what_cannot_be_read_never_passes_for_a_healthy_log(explain, tmp_path):
    assert "zcat" in explain(gzip.compress(LOG.encode()), status=USAGE).stderr
    for path in (tmp_path, tmp_path / "absent"):
        result = execute(COMMAND, "explain", path, "--json", "--config", "/dev/null", status=USAGE)
        assert str(path) in result.stderr
        assert not result.stdout


def test_a_storm_on_a_node_stays_small_and_hides_no_fault(tmp_path):
    storm = [f"NVRM: Xid (PCI:0000:1b:00): {1000 + number % 5000}, unknown" for number in range(100_000)]
    (tmp_path / "dev").mkdir()
    (tmp_path / "dev/kmsg").write_text("".join(f"4,{n},0,-;{text}\n" for n, text in enumerate([*storm, LOST])))
    (tmp_path / "site.conf").write_text(f'state_dir = "{tmp_path}/state";')
    options = ("--checks=kernel-log", "--device=cpu", "--sysroot", tmp_path, "--config", tmp_path / "site.conf")

    report = execute(COMMAND, "run", *options, "--json", status=DRAIN).stdout

    assert "Xid 79" in report
    assert len(report) < 100_000
