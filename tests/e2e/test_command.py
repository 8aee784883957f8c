"""`sanity-check run` and `list`, and the command line, which need no cluster."""

import json
import re

import pytest

from programs import BUILD, execute

COMMAND = BUILD / "bin/sanity-check"
PASS, FAILURE, USAGE = 0, 1, 2


@pytest.fixture
def config(tmp_path):
    """Writes a configuration, with the given settings on its first lines."""

    def write(settings=""):
        path = tmp_path / "site.conf"
        path.write_text(f'{settings}\nstate_dir = "{tmp_path}/state";\n')
        return path

    return write


def run_on_cpu(checks, config_file, *options, status):
    return execute(COMMAND, "run", "--checks", checks, "--device=cpu", "--config", config_file, *options, status=status)


def gemm_report(config_file, status):
    return json.loads(run_on_cpu("gemm", config_file, "--json", status=status).stdout)


def test_list_names_checks_and_presets(config):
    words = execute(COMMAND, "list", "--config", config()).stdout.split()

    assert {"gemm", "allreduce", "passive", "default"} <= set(words)


def test_a_healthy_run_prints_its_figures_and_names_the_device(config):
    text = run_on_cpu("gemm,allreduce", config(), status=PASS).stdout

    for fact in ("gemm", "TFLOP/s", "allreduce", "cpu"):
        assert fact in text


def test_json_has_the_measurement_and_its_finding(config):
    report = gemm_report(config(), PASS)

    assert (report["schema"], report["verdict"]) == (1, "pass")
    [measurement], [finding] = report["measurements"], report["findings"]
    assert (measurement["check"], measurement["outcome"]) == ("gemm", "verified")
    assert measurement["device"]["kind"] == "cpu"
    assert (finding["check"], finding["device"], finding["verdict"]) == ("gemm", "cpu", "pass")
    assert finding["value"] == measurement["figures"]["tflops"] > 0


@pytest.mark.parametrize(
    ("drill", "symptom"), [("wrong-gemm", "wrong result: "), ("biased-gemm", "wrong result: "), ("hang-gemm", "hung ")]
)
def test_a_drill_is_a_fault_and_is_marked_as_a_drill(config, drill, symptom):
    report = gemm_report(
        config(f'drills = ( {{ fault = "{drill}"; }} ); limits = {{ hang_timeout = "3s"; }};'), FAILURE
    )

    [finding] = report["findings"]
    assert (report["verdict"], finding["drill"]) == ("fault", drill)
    assert finding["summary"].startswith(symptom)


def test_a_drill_of_another_node_or_stage_does_not_act(config):
    drills = '{ fault = "wrong-gemm"; node = "elsewhere[1-4]"; }, { fault = "wrong-gemm"; stage = "prolog"; }'

    assert gemm_report(config(f"drills = ( {drills} );"), PASS)["verdict"] == "pass"


def test_a_device_below_the_sites_floor_is_slow(config):
    report = gemm_report(config('gemm = { floors = ( { model = "cpu"; tflops = 9000; } ); };'), FAILURE)

    assert report["verdict"] == "slow"
    assert report["findings"][0]["references"] == [{"kind": "floor", "value": 9000}]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ('policy = {\n  on_fial = "stop";\n};', ":2: policy.on_fial: unknown key 'on_fial'. Did you mean 'on_fail'?"),
        ('\n\npolicy = { mode = "enforse"; };', ":3: policy.mode: unknown value 'enforse'. Did you mean 'enforce'?"),
        ("policy = { mode = enforce; };", ":1: syntax error"),
    ],
)
def test_a_configuration_error_names_file_line_and_key(config, settings, complaint):
    path = config(settings)
    result = run_on_cpu("gemm", path, status=USAGE)

    assert f"{path}{complaint}" in result.stderr
    assert "TFLOP/s" not in result.stdout


def test_a_named_configuration_must_exist(tmp_path):
    assert "absent.conf" in run_on_cpu("gemm", tmp_path / "absent.conf", status=USAGE).stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["run", "--checks", "gem"], "Did you mean 'gemm'?"),
        (["run", "--device", "tpu"], "cuda"),
        (["run", "--no-such-option"], "--no-such-option"),
        (["run", "--chekcs=gemm"], "unknown option '--chekcs'. Did you mean '--checks'?"),
        (["diagnose", "n1", "--jsno"], "unknown option '--jsno'. Did you mean '--json'?"),
        (["histroy", "n1"], "unknown command 'histroy'. Did you mean 'history'?"),
        (["--config=/dev/null", "dashbord", "--listen=0"], "Did you mean 'dashboard'?"),
        (["frobnicate"], "unknown command 'frobnicate'. Valid choices: run, "),
        (["brake", "of"], "Did you mean 'off'?"),
        (["report", "yesterday"], "yesterday"),
    ],
)
def test_bad_usage_is_explained(config, arguments, complaint):
    assert complaint in execute(COMMAND, *arguments, "--config", config(), status=USAGE).stderr


@pytest.fixture
def site(tmp_path, config):
    """A folder with something for each exit status. Job N has a record with the Nth verdict, and Slurm is away."""
    config(f'slurm = {{ bin_dir = "{tmp_path}/no-slurm"; }};')
    floor = 'gemm = { floors = ( { model = "cpu"; tflops = 9000; } ); };'
    (tmp_path / "slow.conf").write_text(f'state_dir = "{tmp_path}/state"; {floor}')
    (tmp_path / "quiet.log").write_text("[    0.000000] Linux version 6.8.0\n")
    (tmp_path / "lost.log").write_text("NVRM: Xid (PCI:0000:31:00): 79, pid=1, name=x, GPU has fallen off the bus.\n")
    for job, verdict in enumerate(["pass", "fault", "inconclusive"], 1):
        record = {"format": 1, "job": job, "stage": "prolog", "node": "n1", "reason": "n1: gemm" * (job == 2)}
        record["findings"] = [{"check": "gemm", "node": "n1", "verdict": verdict}]
        (tmp_path / f"state/jobs/{job}").mkdir(parents=True)
        (tmp_path / f"state/jobs/{job}/0.prolog.n1.json").write_text(json.dumps(record))
    return tmp_path


@pytest.mark.parametrize(
    ("line", "meaning"),
    [
        ("run --checks=allreduce --device=cpu", "skipped"),
        ("run --checks=gemm --device=cpu --config=slow.conf", "slow"),
        ("list --config=absent.conf", "0"),
        ("explain quiet.log", "can stay in service"),
        ("explain lost.log", "calls for a drain"),
        ("explain absent.log", "a log that cannot be read"),
        ("brake", "Slurm does not answer"),
        ("brake on", "configuration"),
        ("report 1", "passed"),
        ("report 2", "failed its checks"),
        ("report 3", "inconclusive"),
        ("report 4", "a job that is not known"),
        ("watch 1", "a job that does not run"),
        ("monitor --once --collect=host", "every source was read"),
        ("monitor --once --collect=fleet", "a source failed"),
        ("monitor --once --config=absent.conf", "configuration"),
        ("dashboard --listen=127.0.0.1:99999", "usage"),
        ("diagnose n1 --prometheus=127.0.0.1:1", "Prometheus does not answer"),
    ],
)
def test_help_gives_the_meaning_of_the_status_that_a_command_returns(site, line, meaning):
    words = line.split() + ([] if "--config" in line else ["--config=site.conf"])
    status = execute(COMMAND, *words, cwd=site, status=None).returncode
    footer = execute(COMMAND, words[0], "--help").stdout.partition("Exit status: ")[2]
    others, _, bad = footer.partition(". Bad ")
    meanings = {"2": bad} | {number: text for text, number in re.findall(r"(\b([013])\b[^;]*)", others)}

    assert meaning in meanings[str(status)]
