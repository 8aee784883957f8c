"""The history writer, `nodes` and `history`, on made-up records and a stand-in for sinfo. They need no cluster."""

import fcntl
import json
import os
import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from programs import BUILD, CEILING_SECONDS, CHECKOUT, execute

DAY = 86_400
NOW = int(time.time())
SLOW = "slow 512 TFLOP/s, peers 716"


def finding(node, verdict, summary=SLOW, check="gemm"):
    return {"check": check, "node": node, "device": "gpu0", "verdict": verdict, "summary": summary}


def gemm(node, tflops=716):
    device = {"kind": "cuda", "label": "gpu0", "model": "H100", "uuid": f"GPU-{node}"}
    return {"check": "gemm", "node": node, "device": device, "outcome": "verified", "figures": {"tflops": tflops}}


def gpu(node, boot="b1", uuid=None, **counters):
    facts = {"uuid": uuid or f"GPU-{node}", "model": "H100", "serial": "165432", "bus_id": "0000:1b:00.0"}
    readings = [
        {"subject": "node", "facts": {"boot": boot}},
        {"subject": "gpu0", "facts": facts | {"vbios": "96.00.74", "driver": "580.65"}, "numbers": counters},
    ]
    return {"check": "gpu", "node": node, "outcome": "verified", "readings": readings}


def xid79(node):
    facts = {"code": "xid79", "address": "0000:1b:00", "summary": "fell off the bus", "verdict": "drain"}
    readings = [{"subject": "xid79 0000:1b:00 drain", "facts": facts, "numbers": {"count": 1}}]
    return {"check": "kernel-log", "node": node, "outcome": "verified", "readings": readings}


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.shared = folder / "shared"
        self.shared.mkdir(mode=0o755)
        self.share = True
        self.slurm()

    def state(self, node):
        return self.folder / "state" / node

    def configure(self, host):
        """The folder of that host's slurm.conf."""
        etc = self.folder / "etc" / f"{host}-{self.share}"
        if not etc.exists():
            etc.mkdir(parents=True)
            (etc / "sanity-check.conf").write_text(
                f'state_dir = "{self.state(host)}"; slurm = {{ bin_dir = "{self.folder}"; }};'
                + (f'shared_dir = "{self.shared}";' if self.share else "")
            )
        return etc

    def slurm(self, flags="idle+drain", **reasons):
        states = dict.fromkeys(("n1", "n2", "n3"), "idle\x1fnone")
        states |= {node: f"{flags}\x1f{reason}" for node, reason in reasons.items()}
        rows = "".join(f"{node}\x1f{NOW}\x1funknown\x1f{state}\x1f\n" for node, state in states.items())
        (self.folder / "sinfo").write_text(f"#!/bin/sh\ncat <<'END'\n{rows}END\n")
        (self.folder / "sinfo").chmod(0o755)

    def record(self, node, stage="prolog", ago=0, status=0, **fields):
        record = {"format": 1, "node": node, "stage": stage, "time": NOW - ago, "job": 7, "user": "ann"} | fields
        result = subprocess.run(
            [BUILD / "libexec/sanity-check/history-writer"],
            input=json.dumps(record),
            env={"SLURM_CONF": str(self.configure(node) / "slurm.conf")},
            capture_output=True,
            text=True,
            timeout=CEILING_SECONDS,
        )
        assert result.returncode == status, result.stderr
        return result.stderr

    def drain(self, node, summary=SLOW, verdict="slow", **fields):
        self.record(node, drained=[node], findings=[finding(node, verdict, summary)], **fields)

    def ask(self, *words, status=0):
        config = self.configure("login") / "sanity-check.conf"
        return execute(BUILD / "bin/sanity-check", *words, "--config", config, status=status).stdout

    def report(self, *words):
        report = json.loads(self.ask(*words, "--json"))
        assert report["schema"] == 1
        return report

    def suspects(self):
        return [(flag["node"], flag["kind"]) for flag in self.report("nodes")["suspects"]]

    def query(self, node, statement):
        with closing(sqlite3.connect(self.state(node) / "history.db")) as database:
            return database.execute(statement).fetchall()


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_our_drain_has_evidence_and_a_next_step_and_anothers_is_theirs(site):
    findings = [finding("n1", "pass"), finding("n2", "slow")]
    site.record("n1", "confirm", drained=["n2"], findings=findings, measurements=[gemm("n1"), gemm("n2", 512)])
    site.slurm(n2=f"sanity: gemm gpu0 {SLOW} (job 7)", n3="new \x1b[2Jcables")

    ours, theirs = site.report("nodes")["drained"]
    text = site.ask("nodes")

    assert (ours["node"], ours["ours"], ours["since"]) == ("n2", True, NOW)
    assert [measured["figures"] for measured in ours["evidence"]["measurements"]] == [{"tflops": 512}]
    assert (theirs["node"], theirs["ours"], theirs["evidence"]) == ("n3", False, None)
    assert "'sanity-check retest n2'" in text
    assert "resume n3" not in text
    assert "\x1b" not in text
    assert not (site.state("n1") / "history.db").exists()


@pytest.mark.parametrize(
    ("flags", "drained"),
    [
        ("idle+drain+reboot_requested", True),
        ("down+not_responding", True),
        ("mixed+fail", True),
        ("idle+maintenance+reserved", False),
        ("idle+powered_down", False),
        ("idle+reboot_requested", False),
    ],
)
def test_a_reason_that_was_left_on_a_resumed_node_is_no_drain(site, flags, drained):
    site.slurm(flags, n1="sanity: gemm gpu0 slow (job 7)")

    assert len(site.report("nodes")["drained"]) == drained


def test_an_old_drain_is_no_evidence_for_a_new_one(site):
    site.drain("n1", ago=3 * DAY)
    site.slurm(n1="sanity: gpu gpu0 lost (job 900)")

    assert "evidence: none on file" in site.ask("nodes")


def test_a_gate_is_only_the_owners_word(site):
    site.drain("n1", stage="gate", measurements=[gemm("n1")])

    assert not site.state("n1").exists()
    assert not list(site.shared.iterdir())


def test_what_a_vendor_asks_for_outlives_a_reimage_and_a_new_gpu(site):
    site.drain("n1", "row remap failed", "fault", ago=60, measurements=[gpu("n1", remap_failed=1), xid79("n1")])
    site.slurm(n1="sanity: gpu gpu0 row remap failed (job 7)")
    assert "Replace gpu0" in site.ask("nodes")

    shutil.rmtree(site.state("n1"))
    site.record("n1", measurements=[gpu("n1", uuid="GPU-new", remap_failed=0)])

    text = site.ask("history", "n1", "--rma")
    for fact in ("GPU-n1", "since replaced", "165432", "0000:1b:00.0", "96.00.74", "remap_failed", "fell off the bus"):
        assert fact in text
    assert [bool(device["rma_reason"]) for device in site.report("history", "n1", "--rma")["devices"]] == [False, True]
    assert site.suspects() == []


def test_a_repair_ends_a_repeat_offence_and_keeps_the_history(site):
    for days in (20, 10, 0):
        site.drain("n1", ago=days * DAY + 60)
    site.slurm(n1="sanity: gemm gpu0 slow (job 7)")
    assert site.suspects() == [("n1", "repeat-offender")]
    assert "resume --repaired n1" in site.ask("nodes")

    site.record("n1", "retest", job=0, repaired=True, resumed=True)

    assert site.suspects() == []
    assert len(site.report("history", "n1")["findings"]) == 3


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("doubt", {"doubts": [finding("n2", "warn")]}),
        ("spared", {"spared": ["n2"], "findings": [finding("n2", "slow")]}),
        ("observed", {"would_drain": ["n2"], "findings": [finding("n2", "slow")]}),
    ],
)
def test_only_an_idle_pass_of_the_same_check_clears_a_suspect(site, kind, fields):
    site.record("n1", "confirm", ago=50, **fields)
    site.record("n2", "prolog", ago=40, findings=[finding("n2", "pass")])
    site.record("n2", "sweep", ago=30, findings=[finding("n2", "inconclusive"), finding("n2", "pass", check="gpu")])
    site.record("n2", "sweep", ago=60, findings=[finding("n2", "pass")])
    assert site.suspects() == [("n2", kind)]

    site.record("n2", "sweep", ago=20, findings=[finding("n2", "pass")])

    assert site.suspects() == []


def test_ecc_errors_are_counted_across_reboots_and_not_from_the_first_total(site):
    for days, boot, count in (
        (20, "b1", 90_000),
        (10, "b1", 90_300),
        (2, "b2", 95_000),
        (3, "b1", 90_400),
        (0, "b2", 7),
    ):
        site.record("n1", ago=days * DAY, measurements=[gpu("n1", boot, ecc_corrected=count)])

    assert site.report("history", "n1")["devices"][0]["weekly_rises"] == {"ecc_corrected": [95_007, 300, 0, 0]}
    assert site.suspects() == [("n1", "ecc-trend")]


def test_a_node_on_which_everyones_jobs_fail_is_a_suspect(site):
    for node in ("n1", "n2"):
        for job in range(18):
            site.record(node, "epilog", ago=(17 - job) * 600, user=f"user{job % 3}", job_failed=node == "n2")

    assert site.suspects() == [("n2", "failing-jobs")]


def test_checks_that_keep_coming_out_inconclusive_are_listed_until_one_concludes(site):
    for _ in range(5):
        assert site.report("nodes")["inconclusive"] == []
        site.record("n1", findings=[finding("n1", "inconclusive", "no libcublasLt")])
    assert "gemm 5 times in a row: no libcublasLt" in site.ask("nodes")

    site.record("n1", findings=[finding("n1", "pass")])

    assert site.report("nodes")["inconclusive"] == []


def test_the_slowest_gpus_are_ranked_among_their_like(site):
    for node, tflops in (("n1", 720), ("n2", 680), ("n3", 716)):
        site.record(node, measurements=[gemm(node, tflops)])
    assert [(slow["node"], slow["fleet_median"]) for slow in site.report("nodes")["slowest"]] == [("n2", 716)]

    site.record("n2", ago=-600, measurements=[gemm("n2", 500) | {"limits": "capped at 300 W"}])

    assert "n2" not in [slow["node"] for slow in site.report("nodes")["slowest"]]


def test_the_slowest_are_those_that_failed_and_no_healthy_one(site):
    for node, tflops in (("n1", 720), ("n2", 716), ("n3", 708)):
        site.record(node, ago=100, measurements=[gemm(node, tflops)])
    assert site.report("nodes")["slowest"] == []

    # Neither a drill's figure nor a confirmation's enters a node's own history.
    drill = {"drill": "slow-gemm"}
    drilled = {"findings": [finding("n1", "slow") | drill], "measurements": [gemm("n1", 150) | drill]}
    site.record("n1", ago=50, would_drain=["n1"], **drilled)
    confirmed = {"findings": [finding("n2", "slow")], "measurements": [gemm("n2", 512)]}
    site.record("n3", "confirm", ago=50, would_drain=["n2"], **confirmed)

    def slowest():
        return [(one["node"], one["speed"]["value"], one["drill"]) for one in site.report("nodes")["slowest"]]

    assert slowest() == [("n1", 150, True), ("n2", 512, False)]
    assert "150 TFLOP/s, 78.8% below the median of 708 for H100; failed (drill)" in site.ask("nodes")

    site.record("n1", "sweep", findings=[finding("n1", "pass")])
    assert slowest() == [("n2", 512, False)]


def test_an_observed_node_is_shown_with_its_evidence_until_it_is_repaired(site):
    wrong = finding("n2", "fault", "wrong result: bit 3", "sdc") | {"seed": 5}
    site.record("n1", "confirm", ago=90, would_drain=["n2"], findings=[wrong])
    for job in range(22):
        site.record("n2", ago=60 - job, job=job, would_drain=["n2"], findings=[finding("n2", "slow")])

    for flags in (site.report("nodes")["suspects"], site.report("history", "n2")["flags"]):
        found = [(flag["evidence"]["checks"], flag["evidence"]["job"], flag["next_action"]) for flag in flags]
        assert found == [(["gemm"], 21, "cooling"), (["sdc"], 7, "replace")]
    for text in (site.ask("nodes"), site.ask("history", "n2")):
        assert "n2  observed: enforcing would have drained it: sdc gpu0 wrong result: bit 3" in text
        assert "evidence, from the confirm of job 7, user ann:" in text
        assert "'sanity-check retest --checks sdc n2' clears it" in text

    site.record("n2", "retest", job=0, repaired=True)
    assert site.suspects() == []


def test_remedies_and_who_returned_a_node_are_shown(site):
    site.drain("n1", ago=300)
    site.record("n1", "sweep", ago=200, job=0, remedy="gpu-reset")
    site.slurm(n1="sanity: gemm gpu0 slow (job 7)")
    assert "remedied with a GPU reset" in site.ask("nodes")
    assert [one["remedy"] for one in site.report("nodes")["drained"][0]["remedies"]] == ["gpu-reset"]

    site.slurm()
    assert site.report("nodes")["drained"] == []
    assert "is over: it was resumed without sanity-check" in site.ask("history", "n1")

    site.record("n1", "retest", job=0, resumed=True, repaired=True, by="kim", comment="INC42 \x1b[2J")
    for text in (site.ask("nodes"), site.ask("history", "n1")):
        assert "repaired by kim: INC42 ?[2J" in text
        assert "is over" not in text
    assert [(one["node"], one["by"]) for one in site.report("nodes")["returned"]] == [("n1", "kim")]


def test_a_resume_with_no_checks_is_no_job_of_the_nodes(site):
    site.record("n1", "epilog")
    site.record("n1", "epilog", resumed=True, by="scontrol")

    assert site.query("n1", "SELECT count FROM jobs") == [(1,)]
    assert "resumed by scontrol" in site.ask("history", "n1")


def test_a_drill_is_marked_everywhere_and_is_no_fault_for_the_vendor(site):
    drill = {"drill": "wrong-gemm"}
    wrong = finding("n1", "fault", "wrong result: bit 3") | drill
    for days in (2, 1, 0):
        site.record("n1", ago=days * DAY, drained=["n1"], findings=[wrong], measurements=[gemm("n1") | drill])
    site.slurm(n1="sanity: gemm gpu0 wrong result: bit 3 (drill, job 7)")

    for words in (["nodes"], ["history", "n1"], ["history", "n1", "--rma"]):
        told = [line for line in site.ask(*words).splitlines() if "bit 3" in line or "3 times" in line]
        assert told
        assert all("drill" in line for line in told)
    (drained,) = site.report("nodes")["drained"]
    assert (drained["drill"], drained["next_action"]) == (True, "end-drill")
    assert site.suspects() == [("n1", "repeat-offender")]
    ticket = site.report("history", "n1", "--rma")
    assert (ticket["fault"], [incident["drill"] for incident in ticket["incidents"]]) == (None, 3 * [True])


def test_the_ticket_names_nobody(site):
    held = gpu("n1", **{"process.0.pid": 4711})
    held["readings"][1]["facts"] |= {"process.0.name": "zoe-train", "process.0.user": "zoe", "process.0.of": "nobody"}
    held["symptoms"] = [{"summary": "held by zoe-train (pid 4711) of zoe"}]
    script = {"subject": "nhc", "facts": {"kind": "script", "text": "rogue process of zoe"}}
    memory = {"subject": "mc0", "facts": {"kind": "controller"}, "numbers": {"uncorrected": 2}}
    host = {"check": "host", "node": "n1", "readings": [script, memory]}
    log = xid79("n1")
    log["readings"][0]["facts"]["line"] = "NVRM: Xid (PCI:0000:1b:00): 79, pid=4711, name=zoe-train, GPU has fallen"
    findings = [
        finding("n1", "fault", "not ready: 70 GiB held by zoe-train (pid 4711) of zoe", "gpu"),
        finding("n1", "warn", "held open by zoe-train (pid 4711) of zoe, idle and small", "gpu"),
        finding("n1", "fault", "nhc exited 1: rogue process of zoe", "host"),
        finding("n1", "fault", "uncorrected memory errors: 2 on mc0", "host"),
        finding("n1", "fault", "failed: cannot write /home/zoe", "storage"),
        finding("n1", "inconclusive", "cannot load /home/zoe/libcublasLt.so"),
        finding("n1", "fault", "wrong result: bit 3", "sdc") | {"seed": 5},
    ]
    exposure = {"node": "n1", "label": "gpu0", "check": "sdc", "jobs": [{"job": 6, "user": "zoe", "time": NOW}]}
    evidence = {"findings": findings, "measurements": [held, host, log], "exposures": [exposure]}
    site.record("n1", ago=90, user="zoe", drained=["n1"], **evidence)
    site.record("n1", ago=80, user="zoe", would_drain=["n1"], **evidence | {"findings": findings[:2]})
    claim = finding("n1", "warn", "wrong result: says zoe") | {"measured_by": "user"}
    site.record("n1", "confirm", ago=70, user="zoe", doubts=[claim])
    site.record("n1", "postmortem", ago=60, user="zoe", crashed=["n1"], reason="set down by zoe")
    site.record("n1", "epilog", ago=50, user="zoe")
    site.record("n1", "retest", job=0, resumed=True, by="zoe", comment="asked by zoe")
    (site.shared / "nodes/n1/9.drained.zoe.json").write_text("damaged")
    assert site.ask("history", "n1", "--json").count("zoe") > 20

    for ticket in (site.ask("history", "n1", "--rma"), site.ask("history", "n1", "--rma", "--json")):
        assert "zoe" not in ticket
        assert "pid=4711, name=<removed>, GPU has fallen" in ticket
        assert "uncorrected memory errors: 2 on mc0" in ticket
        assert "sanity-check run --checks sdc --set sdc.seed=5" in ticket


def test_the_ticket_has_the_part_number_of_a_gpu_that_no_longer_answers(site):
    healthy = gpu("n1")
    healthy["readings"][1]["facts"]["part_number"] = "692-2G520-0200-000"
    site.record("n1", ago=60, measurements=[healthy])
    site.record("n1", drained=["n1"], findings=[finding("n1", "fault", "lost, fell off the bus", "gpu")])

    ticket = site.ask("history", "n1", "--rma")

    assert "gpu0 is the H100 with serial number 165432" in ticket
    assert "692-2G520-0200-000" in ticket


def test_writers_at_once_lose_nothing_and_leave_shared_files_alone(site):
    site.record("n1", measurements=[gemm("n1")])
    profile = site.shared / "nodes/n1/profile.json"
    published = profile.stat().st_mtime_ns

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda job: site.record("n1", job=job, measurements=[gemm("n1")]), range(24)))

    assert site.query("n1", "SELECT count FROM figures") == [(25,)]
    assert profile.stat().st_mtime_ns == published
    assert (site.state("n1") / "baselines.json").stat().st_mode & 0o777 == 0o644


def test_history_is_bounded_by_age_and_by_number(site):
    site.drain("n1", ago=400 * DAY, measurements=[gemm("n1")])
    for days in range(370, 1, -30):
        site.record("n1", ago=days * DAY)
    site.drain("n1", ago=DAY, measurements=[gemm("n1")])
    for job in range(25):
        site.record("n1", job=job, doubts=[finding("n1", "warn")])

    assert len(site.query("n1", "SELECT * FROM figures")) == 1
    assert [incident["kind"] for incident in site.report("history", "n1")["incidents"]] == ["drained"] + 20 * [
        "doubted"
    ]


def test_a_clock_two_years_ahead_erases_no_history(site):
    for _ in range(5):
        site.drain("n1", ago=DAY, measurements=[gemm("n1"), gpu("n1", ecc_corrected=1)], verdict="pass")

    site.record("n1", ago=-730 * DAY, doubts=[finding("n1", "warn")], measurements=[gpu("n1", ecc_corrected=1)])
    site.record("n1", "retest", measurements=[gpu("n1", ecc_corrected=8)])

    history = site.report("history", "n1")
    assert "drained" in [incident["kind"] for incident in history["incidents"]]
    assert history["curves"][0]["baseline"] == 716
    assert history["devices"][0]["counters"]["ecc_corrected"] == 8


def test_a_corrupt_database_is_set_aside_and_the_baselines_stay(site):
    for _ in range(5):
        site.record("n1", measurements=[gemm("n1")])
    (site.state("n1") / "history.db").write_text("rubbish" * 1000)

    site.record("n1", measurements=[gemm("n1", 600)])

    assert (site.state("n1") / "history.db.corrupt").exists()
    assert "(baseline 716)" in site.ask("history", "n1")


def test_a_later_releases_database_is_left_alone(site):
    site.record("n1")
    site.query("n1", "PRAGMA user_version = 2")

    assert "later release" in site.record("n1", drained=["n1"], status=1)
    assert site.query("n1", "PRAGMA user_version") == [(2,)]
    assert site.report("history", "n1")["incidents"]


def test_evidence_waits_for_a_shared_dir_that_is_unsafe_or_stuck(site):
    site.shared.chmod(0o777)
    site.drain("n1", status=1, measurements=[gemm("n1")])
    site.shared.chmod(0o755)
    with (site.state("n1") / "outbox.lock").open() as stuck:
        fcntl.flock(stuck, fcntl.LOCK_EX)
        site.record("n1", measurements=[gemm("n1")])
    assert not list(site.shared.iterdir())
    assert site.query("n1", "SELECT count FROM figures") == [(2,)]

    site.record("n1")

    assert len(site.report("history", "n1")["incidents"]) == 1


def test_evidence_is_filed_when_the_local_disk_takes_nothing(site):
    site.state("n1").parent.mkdir()
    site.state("n1").write_text("no folder")

    site.drain("n1", status=1)

    assert len(site.report("history", "n1")["incidents"]) == 1


def test_without_slurm_or_shared_dir_the_other_is_shown(site):
    site.drain("n1")
    site.slurm(n1="sanity: gemm gpu0 slow (job 7)")
    site.share = False
    assert all(words in site.ask("nodes") for words in ("gemm gpu0 slow", "shared_dir is not set"))

    (site.folder / "sinfo").unlink()
    site.ask("nodes", status=3)

    site.share = True
    assert all(words in site.ask("nodes") for words in (SLOW, "Slurm did not answer"))
    assert site.report("history", "n1")["state"] == "unknown"


def test_a_damaged_or_newer_file_is_named_and_costs_no_other(site):
    for node in ("n1", "n2"):
        site.drain(node, measurements=[gemm(node)])
    (site.shared / "nodes/n1/profile.json").write_text('{"format": 1, "devi')
    (site.shared / "nodes/n1/5.drained.prolog.1.0.json").write_text('{"format": 2}')
    site.slurm(n1="sanity: gemm gpu0 slow (job 7)")

    report = site.report("nodes")

    assert report["drained"][0]["evidence"]["job"] == 7
    newer, damaged = report["notes"]
    assert "later release" in newer
    assert "n1/profile.json" in damaged
    assert site.report("history", "n2")["notes"] == []


@pytest.mark.parametrize("name", ["..", "../n1", "/etc", "n[1-2", "", "n9", "n[1-9]", "n[1-999999]"])
def test_what_is_no_nodes_name_is_refused(site, name):
    assert site.ask("history", name, status=2) == ""
    assert site.ask("nodes", name, status=2) == ""


def test_host_lists_choose_the_nodes(site):
    for node in ("n1", "n3"):
        site.drain(node)
    site.slurm(n1="sanity: gemm gpu0 slow (job 7)", n3="sanity: gemm gpu0 slow (job 7)")

    for more in ([], ["--rma"]):
        several = site.report("history", "n3", " n[1-3],", *more)["nodes"]
        assert [(one["node"], len(one["incidents"])) for one in several] == [("n3", 1), ("n1", 1), ("n2", 0)]
    assert site.ask("history", "n[1-2]") == site.ask("history", "n1") + "\n" + site.ask("history", "n2")
    listing = site.report("nodes", "n[2-3]")
    assert (listing["node_count"], [one["node"] for one in listing["drained"]]) == (2, ["n3"])


def test_a_bad_name_in_a_record_stays_inside_and_costs_no_other(site):
    site.record("n1", "confirm", drained=["../../escaped", "n2"], status=1)

    assert not list(site.folder.rglob("escaped"))
    assert os.listdir(site.shared / "nodes") == ["n2"]


def test_format_1_is_still_read(site):
    fixtures = CHECKOUT / "tests/releases/0.1.0/gpu-history"
    shutil.copytree(fixtures / "n1", site.shared / "nodes/n1")
    old = site.report("history", "n1")
    assert old["notes"] == []
    assert old["devices"][0]["facts"]["serial"] == "165432"
    assert old["curves"][0]["means"][0][1] == 716
    assert old["incidents"][0]["findings"][0]["verdict"] == "fault"

    site.state("n1").mkdir(parents=True)
    shutil.copy(fixtures / "baselines.json", site.state("n1"))
    with closing(sqlite3.connect(site.state("n1") / "history.db")) as database:
        database.executescript((fixtures / "history.sql").read_text())
    site.record("n1", time=old["time"] + DAY, measurements=[gpu("n1"), gemm("n1", 700)])

    (curve,) = site.report("history", "n1")["curves"]
    assert (curve["baseline"], [mean for _, mean in curve["means"]]) == (716, [716, 700])


def test_the_fleets_digest_reaches_a_node_that_has_never_passed(site):
    for node in ("n1", "n2", "n3"):
        site.record(node, ago=700, measurements=[gpu(node), gemm(node) | {"workload": "bf16", "digest": "5eed"}])
    site.drain("n4", "wrong result: bit 3", "fault")

    key = {"model": "H100", "workload": "bf16", "driver": "580.65"}
    copy = json.loads((site.state("n4") / "fleet-digests.json").read_text())
    assert copy["digests"] == [{"key": key, "digest": "5eed", "gpus": 3}]


def test_history_shows_what_a_gpu_has_been_through(site):
    for ago, name in ((2000, "fp16"), (1000, "int8"), (0, "fp16")):
        covered = {"types": [name], "shapes": ["tall"], "algorithms": [f"{name} 66"]}
        site.record("n1", ago=ago, measurements=[gemm("n1") | {"covered": covered}])

    assert ": gemm 3\n      gemm by type: fp16 2, int8 1\n      with 1 shape, 2 algorithms\n" in site.ask(
        "history", "n1"
    )
    fp16 = {"check": "gemm", "kind": "type", "name": "fp16", "count": 2, "time": NOW, "time_before": NOW - 2000}
    assert fp16 in site.report("history", "n1")["coverage"]["GPU-n1"]


def test_a_convicted_gpus_jobs_are_listed_for_the_site_and_not_for_the_vendor(site):
    jobs = [{"job": job, "user": "bob", "time": NOW - 60} for job in range(106, 99, -1)]
    exposure = {"node": "n2", "label": "gpu0", "check": "sdc", "last_passed": 1, "jobs": jobs, "cut_short": True}
    wrong = finding("n2", "fault", "wrong result: bit 3", "sdc") | {"seed": 5}
    site.record("n1", "confirm", drained=["n2"], findings=[wrong], exposures=[exposure, exposure | {"node": "n3"}])
    site.slurm(n2="sanity: sdc gpu0 wrong result: bit 3, seed 5 (job 7)")

    nodes, history = site.ask("nodes"), site.ask("history", "n2")
    for text in (nodes, history):
        assert "To reproduce: sanity-check run --checks sdc --set sdc.seed=5" in text
        assert "at least 7 jobs ran on gpu0 since it last passed sdc" in text
    assert ("job 102  bob" in nodes, "job 101  bob" in nodes, "and 2 more" in nodes) == (True, False, True)
    assert "job 100  bob" in history
    assert "The list is cut short" in history
    assert [listed["jobs"] for listed in site.report("history", "n2")["incidents"][0]["exposures"]] == [jobs]
    assert "bob" not in site.ask("history", "n2", "--rma") + site.ask("history", "n2", "--rma", "--json")


def test_the_jobs_are_listed_once_whether_or_not_the_wrong_result_drains(site):
    exposure = {"node": "n2", "label": "gpu0", "check": "sdc", "jobs": [{"job": 6, "user": "bob", "time": NOW}]}
    found = {"findings": [finding("n2", "fault", "wrong result: bit 3", "sdc")], "exposures": [exposure]}
    site.record("n1", "confirm", **found)
    assert site.ask("history", "n2").count("job 6  bob") == 1
    assert site.report("history", "n2")["exposures"][0]["jobs"] == exposure["jobs"]

    site.record("n1", "confirm", ago=5, would_drain=["n2"], **found)
    assert site.ask("history", "n2").count("job 6  bob") == 1

    shutil.rmtree(site.shared / "nodes")
    site.record("n1", "confirm", **found)
    site.record("n1", "confirm", drained=["n2"], **found)
    assert site.ask("history", "n2").count("job 6  bob") == 1
