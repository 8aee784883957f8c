"""`sanity-check monitor` on a made-up node, and the files that we ship for Prometheus."""

import json
import os
import re
import socket
import subprocess
import time

import pytest

from job import wait_until
from made_up_node import MadeUpNode
from programs import CHECKOUT, execute
from servers import COMMAND, fetch, needs_prometheus, serving

XID = "NVRM: Xid (PCI:0000:31:00): 79, pid=1, name=x, GPU has fallen off the bus."
TIMED = re.compile(r"^(\w+)\{.*\} \S+ (\d+)$", re.MULTILINE)


@pytest.fixture
def node(tmp_path):
    made = MadeUpNode(tmp_path)
    made.write("site.conf", f'state_dir = "{tmp_path}/state"; limits = {{ passive_hang_timeout = "3s"; }};')
    made.command = [COMMAND, "monitor", "--config", tmp_path / "site.conf", "--sysroot", tmp_path, "--node", "n1"]
    return made


def values(text):
    """By name and labels, with neither the prefix nor the node. Each must be in the reference."""
    assert undocumented(text) == set()
    rows = re.findall(r"^(\w+(?:\{.*\})?) (\S+)", text, re.MULTILINE)
    return {re.sub(r'^sanity_|\{node="n1"\}|node="n1",|"', "", name): float(value) for name, value in rows}


def undocumented(text):
    """The metrics and labels of a scrape that the reference lacks, in a metric's line or above its source's list."""
    known = {}
    for source in (CHECKOUT / "docs/reference/metrics.md").read_text().split("\n## "):
        shared = re.findall(r"`(\w+)`", source.partition("\n- ")[0])
        for name, labels in re.findall(r"^- `(\w+)\{?([\w,]*)", source, re.MULTILINE):
            known[name] = {"node", *shared, *labels.split(",")}
    rows = re.findall(r"^(sanity_\w+)\{(.*)\} ", text, re.MULTILINE)
    seen = {(name, label) for name, labels in rows for label in re.findall(r'(?:^|",)(\w+)="', labels)}
    return {(name, label) for name, label in seen if label not in known.get(name, ())}


def once(node, *options, status=0):
    return execute(*node.command, "--once", *options, env=node.environment, status=status).stdout


def served(node):
    return serving(*node.command, "--listen", "127.0.0.1:0", "--interval", "1s", env=node.environment)


def await_metric(url, name):
    return wait_until(name, lambda: values(fetch(url)[1]), lambda seen: name in seen)


def store(node, job, stage, *findings, age=0, **more):
    record = {"format": 1, "job": job, "stage": stage, "node": "n1", "time": int(time.time()) - age, "seconds": 1.5}
    record |= {"findings": findings, "measurements": [{"check": "gemm", "node": "n1", "seconds": 0.7}], **more}
    node.write("draft", json.dumps(record))
    (node.root / f"state/jobs/{job}").mkdir(parents=True, exist_ok=True)
    (node.root / "draft").rename(node.root / f"state/jobs/{job}/0.{stage}.n1.json")


def gather(node, job, age=0, **pace):
    """Leaves a job's pace where the watch does. The exporter gets a /run of its own, to spare the machine's."""
    if os.geteuid() != 0:
        pytest.skip("only root can mount another /run")
    if node.command[0] == COMMAND:
        node.command = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            'mount --bind "$0" /run && exec "$@"',
            node.root / "run",
            *node.command,
        ]
    folder = f"run/sanity-check/jobs/{job}"
    node.write(f"{folder}/prolog.json", json.dumps({"format": 1, "job": job, "stage": "prolog", "user": "ada"}))
    node.write(f"{folder}/pace.json", json.dumps({"time": int(time.time()) - age, "ranks": 16} | pace))


def finding(check, device, verdict, **more):
    return {"check": check, "node": "n1", "device": device, "verdict": verdict, **more}


def test_the_drivers_values_come_out_in_base_units(node):
    node.script(
        "2.utilisation 93  2.mhz 1575  2.power 698500  2.reasons 0x24  2.memory_used 5000000000  2.corrected 7 "
        "2.pcie_rx 1000  2.field138 4  2.field161.3 5  2.field82 71  2.replays 1"
    )
    expected = {
        "gpu_utilization_ratio{gpu=2}": 0.93,
        "gpu_utilization_ratio{gpu=3}": 0,
        "gpu_sm_clock_hertz{gpu=2}": 1575e6,
        "gpu_power_watts{gpu=2}": 698.5,
        "gpu_power_limit_watts{gpu=2}": 700,
        "gpu_temperature_celsius{gpu=2}": 36,
        "gpu_memory_temperature_celsius{gpu=2}": 71,
        "gpu_clock_event{gpu=2,reason=power_cap}": 1,
        "gpu_clock_event{gpu=2,reason=sw_thermal}": 1,
        "gpu_clock_event{gpu=2,reason=hw_thermal}": 0,
        "gpu_memory_used_bytes{gpu=2}": 5e9,
        "gpu_memory_usable_bytes{gpu=2}": 140 * 2**30,
        "gpu_ecc_errors_total{gpu=2,kind=corrected}": 7,
        "gpu_pcie_bytes_per_second{gpu=2,direction=receive}": 1024000,
        "gpu_pcie_replays_total{gpu=2}": 1,
        "gpu_nvlink_bytes_total{gpu=2,direction=transmit}": 4096,
        "gpu_nvlink_errors_total{gpu=2}": 5,
        "port_rate_bytes_per_second{port=mlx5_0:1}": 50e9,
        "port_bytes_total{port=mlx5_0:1,direction=transmit}": 4000,
        "port_errors_total{port=mlx5_0:1,kind=link_downed}": 2,
        "node_cpus": os.cpu_count(),
    }

    text = once(node)
    seen = values(text)

    assert TIMED.findall(text) == []
    assert {name: seen.get(name) for name in expected} == pytest.approx(expected)
    assert "gpu_memory_temperature_celsius{gpu=3}" not in seen
    assert "port_errors_total{port=mlx5_0:1,kind=symbol_error}" not in seen


def test_ip_over_infiniband_is_not_counted_beside_its_port(node):
    (node.root / "proc/net").unlink()
    node.write("proc/net/dev", "".join(f"{name}:{' 7' * 16}\n" for name in ("eth0", "ib0")))
    node.write("sys/class/net/eth0/type", "1\n")
    node.write("sys/class/net/ib0/type", "32\n")

    seen = values(once(node))

    assert seen["port_bytes_total{port=eth0,direction=transmit}"] == 7
    assert "port_bytes_total{port=ib0,direction=transmit}" not in seen
    assert seen["port_errors_total{port=ib0,kind=tx_errors}"] == 7


@needs_prometheus
def test_a_scrape_is_clean_and_documented_and_follows_the_node(node):
    began = time.time()
    node.script("gpm2 81  gpm5 64  1.gpm 0  field138 1  field82 50")
    store(node, 7, "prolog", finding("gemm", "gpu0", "pass", value=716))
    store(node, 7, "postmortem", verdict={"cause": "program", "evidence": 'rank 3 said "no"\n'})
    with served(node) as url:
        node.log(XID)
        node.log(XID.replace("79", "48"), priority=12)  # a user's, through /dev/kmsg
        await_metric(url, "kernel_events_total{code=xid79,address=0000:31:00,gpu=2,verdict=drain}")
        seen = await_metric(url, "gpu_sm_activity_ratio{gpu=0}")
        text = fetch(url)[1]
    lint = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)

    assert (lint.returncode, lint.stdout, lint.stderr) == (0, "", "")
    assert (seen["gpu_sm_activity_ratio{gpu=0}"], seen["gpu_tensor_activity_ratio{gpu=0}"]) == pytest.approx(
        (0.81, 0.64)
    )
    assert "gpu_sm_activity_ratio{gpu=1}" not in seen
    assert "xid48" not in text
    timed = dict(TIMED.findall(text))
    assert set(timed) == {"sanity_gpu_nvlink_bytes_total", "sanity_port_bytes_total", "sanity_node_cpu_seconds_total"}
    assert all(began <= int(milliseconds) / 1000 <= time.time() for milliseconds in timed.values())


def test_a_hung_driver_is_named_while_the_rest_is_served_and_it_may_come_back(node):
    node.script("3.nvmlDeviceGetPowerUsage -1")
    with served(node) as url:
        hung = await_metric(
            url, "monitor_failure_info{source=gpu,error=the driver hangs in nvmlDeviceGetPowerUsage on gpu3}"
        )
        node.script("")
        back = await_metric(url, "gpu_power_watts{gpu=3}")

    assert (hung["monitor_source_up{source=gpu}"], back["monitor_source_up{source=gpu}"]) == (0, 1)
    assert hung["port_up{port=mlx5_0:1}"] == 1
    assert [name for name in hung if name.startswith("gpu_")] == []


def test_a_lost_gpu_keeps_its_place_and_has_no_values(node):
    node.script("4.status 15")

    seen = values(once(node))

    assert [seen[f"gpu_up{{gpu={gpu}}}"] for gpu in range(8)] == [1, 1, 1, 1, 0, 1, 1, 1]
    assert "gpu_power_watts{gpu=4}" not in seen
    assert seen["gpu_temperature_celsius{gpu=5}"] == 39


def test_a_query_that_fails_is_not_answered_with_an_older_value(node):
    node.script("2.celsius_answers 1")  # the health queries get that answer

    seen = values(once(node))

    assert "gpu_temperature_celsius{gpu=2}" not in seen
    assert (seen["gpu_up{gpu=2}"], seen["gpu_temperature_celsius{gpu=3}"]) == (1, 37)


def test_a_driver_that_does_not_start_is_a_failure_only_where_there_are_gpus(node):
    node.script("nvmlInit_v2 9")
    assert values(once(node, status=3))["monitor_source_up{source=gpu}"] == 0

    execute("rm", "-r", node.root / "sys/bus")
    assert values(once(node))["monitor_source_up{source=gpu}"] == 1


def test_verdicts_follow_the_records_and_only_new_runs_are_counted(node):
    store(node, 6, "prolog", finding("gemm", "gpu1", "pass", value=700), finding("gpu", "gpu1", "warn"), age=900)
    node.write("state/jobs/5/0.prolog.n1.json", "{damaged")
    with served(node) as url:
        store(node, 7, "prolog", finding("gemm", "gpu0", "slow", value=512), finding("gpu", "", "pass"))
        store(node, 7, "gate", finding("gemm", "gpu1", "fault"), finding("made-up", "", "fault"))
        seen = wait_until(
            "the gate", lambda: values(fetch(url)[1]), lambda seen: "stage_duration_seconds{stage=gate}" in seen
        )

    assert sorted(name for name in seen if name.startswith("check_verdict_info")) == [
        "check_verdict_info{check=gemm,device=gpu0,stage=prolog,verdict=slow}",
        "check_verdict_info{check=gemm,device=gpu1,stage=prolog,verdict=pass}",
        "check_verdict_info{check=gpu,stage=prolog,verdict=pass}",
    ]
    assert seen["check_figure{check=gemm,device=gpu0,stage=prolog,unit=TFLOP/s}"] == 512
    assert seen["check_duration_seconds{check=gemm}"] == 0.7
    assert [seen[f"stage_runs_total{{stage=prolog,verdict={verdict}}}"] for verdict in ("slow", "warn")] == [1, 0]
    assert "stage_start_timestamp_seconds{stage=prolog,verdict=slow,slurm_job=7,restart=0,blamed=yes}" in seen


def test_a_failed_run_is_put_on_the_node_that_root_blames_and_not_on_the_one_that_reports_it(node):
    for stage, accused in (("gate", "n3"), ("confirm", "n2")):
        store(node, 7, stage, finding("gemm", "gpu0", "pass"), finding("gemm", "gpu0", "slow", node=accused))

    assert [name for name in values(once(node)) if name.startswith("stage_start")] == [
        "stage_start_timestamp_seconds{stage=gate,verdict=slow,slurm_job=7,restart=0}",
        "stage_start_timestamp_seconds{node=n2,stage=confirm,verdict=slow,slurm_job=7,restart=0,blamed=yes}",
    ]


def test_a_verdict_is_counted_once_and_shown_on_the_node_that_it_blames(node):
    hardware = {"cause": "hardware", "nodes": ["n2"], "evidence": "n2: gemm gpu3 hung", "advice": "Run it again."}
    store(node, 6, "postmortem", verdict={"cause": "program"}, age=900)
    with served(node) as url:
        await_metric(url, "job_verdicts_total{cause=program}")
        store(node, 7, "postmortem", verdict=hardware)
        counter = "job_verdicts_total{cause=hardware}"
        seen = wait_until("the verdict", lambda: values(fetch(url)[1]), lambda seen: seen[counter])

    assert (seen[counter], seen["job_verdicts_total{cause=program}"]) == (1, 0)
    assert [name for name in seen if name.startswith("job_verdict_")] == [
        "job_verdict_timestamp_seconds{node=n2,slurm_job=7,restart=0,cause=hardware,nodes=n2,"
        "evidence=n2: gemm gpu3 hung,advice=Run it again.}"
    ]


def test_a_flood_of_buggy_tasks_is_bounded_and_crowds_out_no_fault(node):
    store(node, 7, "postmortem", verdict={"cause": "node-failure"}, age=60)
    with served(node) as url:
        await_metric(url, "job_verdicts_total{cause=program}")
        for job in range(100, 200):
            store(node, job, "postmortem", verdict={"cause": "program"})
        counter = "job_verdicts_total{cause=program}"
        seen = wait_until("all of them", lambda: values(fetch(url)[1]), lambda seen: seen[counter] == 100)

    assert len([name for name in seen if name.startswith("job_verdict_")]) == 32
    assert "job_verdict_timestamp_seconds{slurm_job=7,restart=0,cause=node-failure}" in seen


def test_a_postmortem_and_a_daemons_look_change_no_metric_of_the_checks(node):
    def of_checks():
        return {name: value for name, value in values(once(node)).items() if name.startswith(("check_", "stage_"))}

    store(node, 7, "prolog", finding("gemm", "gpu0", "pass", value=716), age=60)
    before = of_checks()
    store(node, 7, "daemon", finding("kernel-log", "gpu0", "fault"))
    store(node, 7, "postmortem", finding("gemm", "gpu0", "fault"), verdict={"cause": "hardware"})

    assert "check_figure{check=gemm,device=gpu0,stage=prolog,unit=TFLOP/s}" in before
    assert of_checks() == before


def test_an_owners_claim_does_not_become_roots_verdict_by_way_of_the_confirmation(node):
    store(node, 7, "confirm", finding("gemm", "gpu0", "pass"), finding("storage", "any text", "fault", node=""))

    assert [name for name in values(once(node)) if name.startswith("check_verdict_info")] == [
        "check_verdict_info{check=gemm,device=gpu0,stage=confirm,verdict=pass}"
    ]


@pytest.mark.skipif(os.geteuid() != 0, reason="slurmstepd's sockets are root's")
def test_a_job_is_known_by_roots_socket_whoever_owns_the_spool(node, tmp_path_factory):
    spool = tmp_path_factory.mktemp("spool")
    os.chown(spool, 64030, -1)  # as Debian's slurmd does
    with socket.socket(socket.AF_UNIX) as step, socket.socket(socket.AF_UNIX) as forged:
        step.bind(f"{spool}/n1_7.0")
        forged.bind(f"{spool}/n1_8.0")
        os.chown(spool / "n1_8.0", 1000, -1)
        seen = values(once(node, "--collect", "jobs"))

    assert [name for name in seen if "job_info" in name] == ["node_job_info{slurm_job=7}"]


@pytest.mark.skipif(os.geteuid() != 0, reason="slurmstepd's sockets are root's")
def test_a_jobs_gpu_has_the_nodes_number_although_its_prolog_saw_no_other(node, tmp_path_factory):
    for minor in range(8):
        node.write(f"dev/nvidia{minor}", "")
    own = {"subject": "gpu0", "numbers": {"own": 1}, "facts": {"bus_id": "0000:61:00.0"}}
    check = {"check": "gpu", "readings": [own, {"subject": "node", "numbers": {"withheld": 7}}]}
    record = {"format": 1, "job": 7, "stage": "prolog", "node": "n1", "user": "ada", "measurements": [check]}
    record["selection"] = {"kind": "cuda", "numbering": "minor", "ids": ["2"]}
    node.write("state/jobs/7/0.prolog.n1.json", json.dumps(record))
    with socket.socket(socket.AF_UNIX) as step:
        step.bind(f"{tmp_path_factory.mktemp('spool')}/n1_7.0")
        seen = values(once(node, "--collect", "jobs"))

    assert [name for name in seen if "gpu_job_info" in name] == ["gpu_job_info{gpu=5,slurm_job=7,user=ada}"]


@needs_prometheus
def test_a_watched_jobs_figures_are_clean_and_documented_and_put_on_the_culprits_node(node):
    straggler = {
        "place": {"rank": 3, "node": "n3"},
        "slower": 0.08,
        "cost": 0.06,
        "gpu_hours_lost": 2,
        "cause": "hardware",
    }
    pace = {"unwatched_ranks": 1, "step_seconds": 1.25, "waiting_share": 0.2, "operations_per_second": 48}
    stall = {"pause_seconds": 40, "hang": "dead-process", "stalled": True, "stalls": 2, "stalled_seconds": 95}
    gather(node, 7, **pace, **stall, culprits=[{"rank": 9, "node": "n2", "pid": 5}], stragglers=[straggler])

    text = once(node, "--collect", "own")
    lint = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)

    job = "slurm_job=7,user=ada"
    assert {name: value for name, value in values(text).items() if job in name} == {
        f"job_watched_ranks{{{job}}}": 16,
        f"job_unwatched_ranks{{{job}}}": 1,
        f"job_step_seconds{{{job}}}": 1.25,
        f"job_operations_per_second{{{job}}}": 48,
        f"job_waiting_ratio{{{job}}}": 0.2,
        f"job_pause_seconds{{{job}}}": 40,
        f"job_stalled{{{job}}}": 1,
        f"job_stalls_total{{{job}}}": 2,
        f"job_stalled_seconds_total{{{job}}}": 95,
        f"job_stall_duration_seconds{{node=n2,{job},rank=9,kind=dead-process}}": 40,
        f"job_straggler_slowness_ratio{{node=n3,{job},rank=3,cause=hardware}}": 0.08,
        f"job_straggler_cost_ratio{{node=n3,{job},rank=3,cause=hardware}}": 0.06,
        f"job_straggler_lost_gpu_seconds{{node=n3,{job},rank=3,cause=hardware}}": 7200,
    }
    assert (lint.returncode, lint.stdout, lint.stderr) == (0, "", "")


def test_what_the_watch_does_not_know_or_no_longer_says_is_absent(node):
    gather(node, 5, age=31)
    gather(node, 6)
    node.write("run/sanity-check/jobs/6/pace.json", "{damaged")
    gather(node, 7, pause_seconds=1, hang="host", culprits=[{"rank": 9, "node": "n2"}])
    gather(node, 8, ranks=0, unwatched_ranks=16)
    gather(node, 9, hang="mismatch")

    text = once(node, "--collect", "watch")

    def jobs_with(metric):
        return re.findall(rf'^sanity_job_{metric}\{{.*slurm_job="(\d+)"', text, re.MULTILINE)

    assert sorted(jobs_with("watched_ranks")) == ["7", "8", "9"]
    assert sorted(jobs_with("operations_per_second")) == ["7", "9"]
    assert jobs_with("step_seconds") == jobs_with("waiting_ratio") == []
    # An ordinary pause accuses nobody, and a stall without a culprit does not accuse the node that gathers it.
    assert re.findall(r"^sanity_job_stall_duration_seconds(\S+)", text, re.MULTILINE) == [
        '{slurm_job="9",user="ada",kind="mismatch"}'
    ]


def test_a_flood_of_watched_jobs_and_culprits_is_bounded_and_crowds_out_no_stall(node):
    for job in range(100, 200):
        gather(node, job)
    places = [{"rank": index // 2, "node": "n2", "pid": index} for index in range(100)]
    gather(node, 300, stalled=True, hang="host", culprits=places, stragglers=[{"place": place} for place in places])

    text = once(node, "--collect", "watch")

    names = ("watched_ranks", "stall_duration_seconds", "straggler_cost_ratio")
    assert [text.count(f"sanity_job_{name}{{") for name in names] == [64, 8, 4]


def test_our_own_metrics_alone_go_to_a_textfile(node):
    store(node, 7, "prolog", finding("gemm", "gpu0", "pass", value=716))
    node.script("nvmlInit_v2 -1")

    assert once(node, "--collect", " Own ", "--textfile", node.root / "text/sanity.prom") == ""
    assert [path.name for path in (node.root / "text").iterdir()] == ["sanity.prom"]
    assert {name.split("_")[0] for name in values((node.root / "text/sanity.prom").read_text())} == {
        "check",
        "job",
        "stage",
        "monitor",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--collect", "gpus"], "'gpu'"),
        (["--collect", ","], "names no source"),
        (["--interval", "10"], "bare number is minutes"),
        (["--listen", "127.0.0.1:99999"], "HOST:PORT"),
    ],
)
def test_bad_options_are_refused(node, options, message):
    assert message in execute(*node.command, "--once", *options, status=2).stderr


def test_a_changed_configuration_takes_effect_and_a_broken_one_is_named(node):
    def configure(verdict, state):
        overrides = f'kernel_log = {{ overrides = ( {{ code = "xid79"; verdict = "{verdict}"; }} ); }};'
        node.write("draft", f'state_dir = "{node.root}/{state}"; {overrides}')
        (node.root / "draft").rename(node.root / "site.conf")

    store(node, 7, "prolog", finding("gemm", "gpu0", "pass"))
    configure("drain", "elsewhere")
    with served(node) as url:
        assert "sanity_check_verdict_info" not in fetch(url)[1]
        configure("warn", "state")
        await_metric(url, "check_verdict_info{check=gemm,device=gpu0,stage=prolog,verdict=pass}")
        configure("wran", "elsewhere")
        broken = wait_until("the error", lambda: fetch(url)[1], lambda text: 'source="configuration"' in text)
        node.log(XID)
        await_metric(url, "kernel_events_total{code=xid79,address=0000:31:00,gpu=2,verdict=warn}")
        configure("warn", "state")
        wait_until("the error to go", lambda: 'source="configuration"' not in fetch(url)[1])

    assert "site.conf:1: kernel_log" in broken
    assert "sanity_check_verdict_info" in broken


def test_a_port_that_is_taken_is_named(node):
    with served(node) as url:
        address = url.split("/")[2]
        refusal = execute(*node.command, "--listen", address, env=node.environment, status=2).stderr

    assert f"cannot listen on {address}" in refusal


@needs_prometheus
def test_the_sample_is_valid_and_every_alert_passes_its_test():
    tests = CHECKOUT / "tests/tools/monitor/alerts_test.yml"
    alerts = re.findall(r"alert: (\w+)", (CHECKOUT / "etc/monitoring/alerts.yml").read_text())

    execute("promtool", "check", "config", CHECKOUT / "etc/monitoring/prometheus.yml")
    execute("promtool", "test", "rules", tests)
    assert re.findall(r"alertname: (\w+)", tests.read_text()) == alerts


def test_no_figure_that_a_job_controls_can_page_an_administrator():
    rules = (CHECKOUT / "etc/monitoring/alerts.yml").read_text().split("- alert: ")

    assert {re.search(r"severity: (\w+)", rule)[1] for rule in rules if "sanity_job_" in rule} == {"warning", "info"}
