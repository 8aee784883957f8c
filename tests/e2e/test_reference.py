"""docs/reference is what scripts/reference writes today, and what was written by hand there is true of the programs."""

import json
import re
import shutil

import pytest

import made_up_records
from interface import CERTIFICATE, COMMAND, RELEASES, XID, keys_of
from programs import BUILD, CHECKOUT, execute

REFERENCE = CHECKOUT / "docs/reference"
TEMPLATES = sorted(CHECKOUT.glob("scripts/lib/reference/templates/*.md"))
NOT_BUILT = 3

# Objects whose keys are data, such as the names of figures, or that only a page draws from.
OPEN_ENDED = re.compile(r"\.(figures|numbers|facts|counters|values|grades|bands|channels|limits|estimates|plot)\.")

# Some objects appear only on a cluster, on a GPU or beside Prometheus. Their keys are read from the code that writes
# them: from a file, or from the SANITY_JSON_FIELDS of a type.
WRITERS = {
    "Shared objects": "Measurement Reading Symptom Link NodeIncident Exposure ExposedJob",
    "run, retest and resume": "tools/cli/service.cpp",
    "watch": "tools/cli/watch.cpp JobPace RankPlace Straggler WaitStatus RankGroup OperationFacts RankStack Stack "
    "MismatchStatus MismatchSide LostLink JobStatus",
    "nodes and history": "report/fleet_json.cpp DeviceProfile Speed BaselineKey Curve Entry PassedTest UserJobs",
    "brake": "tools/cli/brake.cpp",
    "doctor": "tools/cli/doctor.cpp CureStep",
    "diagnose": "tools/monitor/query/diagnosis.cpp",
    "Webhooks": "tools/notify/message.cpp",
    "The certificate": "tools/certify/certificate_json.cpp tools/certify/comparison.cpp",
}
# What those files hold besides: Slack's body, the words for the brake's states, and the watch's own messages.
NO_KEYS = {"mrkdwn", "unfurl_links", "unfurl_media", "on", "off", "tripped", "trouble", "status", "pace"}


@pytest.mark.parametrize("page", [template.name for template in TEMPLATES])
def test_a_generated_page_is_current(page):
    result = execute(CHECKOUT / "scripts/reference", "--check", page, status=None)

    if result.returncode == NOT_BUILT:
        pytest.skip(result.stdout.strip())
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def keys_taken_by(group, file):
    """The parser lists them when it refuses another."""
    text = "no_such_key = 1;"
    for name in reversed(group.split(".") if group else []):
        text = f"{name[:-2]} = ( {{ {text} }} );" if name.endswith("[]") else f"{name} = {{ {text} }};"
    file.write_text(text)
    choices = re.search(r"Valid choices: (.*)\.", execute(COMMAND, "run", "--config", file, status=2).stderr)
    return set(choices[1].split(", ")) if choices else set()


def test_the_configuration_has_the_keys_that_the_parser_takes(tmp_path):
    groups = {}
    for key in re.findall(r"^\| `([\w.\[\]]+)` \|", (REFERENCE / "configuration.md").read_text(), re.MULTILINE):
        names = key.split(".")
        for depth, name in enumerate(names):
            groups.setdefault(".".join(names[:depth]), set()).add(name.removesuffix("[]"))

    assert {"", "policy.brake", "host.scripts[]"} <= set(groups)
    assert groups == {group: keys_taken_by(group, tmp_path / "site.conf") for group in groups}


@pytest.fixture(scope="module")
def json_page():
    intro, *sections = (REFERENCE / "json.md").read_text().split("\n## ")
    return {"": intro} | dict(section.split("\n", 1) for section in sections)


@pytest.fixture(scope="module")
def sources():
    folders = ("core", "report", "store", "tools")
    return "".join(file.read_text() for folder in folders for file in (CHECKOUT / folder).rglob("*.cpp"))


def unknown_to(json_page, section, keys):
    text = json_page[""] + json_page["Shared objects"] + json_page[section]
    return sorted(set(keys) - set(re.findall(r'`"?(\w+)[`"]', text)))


@pytest.mark.parametrize(
    ("section", "command"),
    [
        ("run, retest and resume", "run --checks=gemm,host --device=cpu"),
        ("report", "report 3"),
        ("nodes and history", "nodes"),
        ("nodes and history", "history n2 n4"),
        ("nodes and history", "history n2 --rma"),
        ("stats", "stats --since=2026-01-01"),
        ("rollout", "rollout --config=observing/sanity-check.conf"),
        ("list and explain", "list"),
        ("list and explain", "explain log"),
        ("The certificate", f"certify --compare {CERTIFICATE.name} {CERTIFICATE.name}"),
    ],
)
def test_json_has_every_key_that_a_command_prints(json_page, tmp_path, section, command):
    if command.startswith("certify") and not (BUILD / "libexec/sanity-check/certify").exists():
        pytest.skip("certify was not built")
    shutil.copytree(RELEASES[-1] / "stored/shared", tmp_path / "shared")
    execute("chmod", "-R", "go-w", tmp_path / "shared")
    shutil.copy(CERTIFICATE, tmp_path)
    made_up_records.write_site(tmp_path / "observing", 4, 8)
    (tmp_path / "log").write_text(XID + "\n")
    # No Slurm is in that bin_dir.
    (tmp_path / "sanity-check.conf").write_text(
        f'state_dir = "{tmp_path}/state"; shared_dir = "{tmp_path}/shared"; slurm = {{ bin_dir = "{tmp_path}"; }};'
    )
    environment = {"SLURM_CONF": str(tmp_path / "slurm.conf"), "HOME": str(tmp_path)}

    printed = execute(COMMAND, *command.split(), "--json", cwd=tmp_path, env=environment, status=None).stdout

    paths = [path for path in keys_of(json.loads(printed)) if not OPEN_ENDED.search(path)]
    assert unknown_to(json_page, section, re.findall(r"\.(\w+)", " ".join(paths))) == []


@pytest.mark.parametrize("section", WRITERS)
def test_json_has_every_key_that_the_code_writes(json_page, sources, section):
    keys = []
    for writer in WRITERS[section].split():
        if writer.endswith(".cpp"):
            keys += re.findall(r'[{,]\s*\{"([a-z_0-9]+)",', (CHECKOUT / writer).read_text())
        else:
            fields = re.search(rf"SANITY_JSON_FIELDS(?:\({writer},|_THEN\({writer},.*?\),)([^)]*)", sources)[1]
            keys += re.findall(r"\w+", fields)

    assert keys
    assert unknown_to(json_page, section, set(keys) - NO_KEYS) == []


def test_json_has_no_key_that_the_code_lacks(json_page, sources):
    listed = re.findall(r"^- (.*?): ", "\n".join(json_page.values()), re.MULTILINE)
    fields = re.findall(r'SANITY_JSON_FIELDS(?:_THEN.*?\))?[^)]*|FINDING_FIELDS +\\\n.*\n.*|"\w+\\?"', sources)

    assert sorted(set(re.findall(r"`(\w+)`", " ".join(listed))) - set(re.findall(r"\w+", " ".join(fields)))) == []
