"""Every cure that doctor prints is applied to a broken installation, and must leave one that works."""

import os
import re
import shutil
import time
from collections import Counter

import pytest

from job import wait_until
from patient import complaints, patient_of
from programs import CHECKOUT

CASES = []
# Each of the site's own hooks leaves its mark, which a cure must not take away.
MARK = ': >>"{folder}/home/site-ran-${{SLURM_SCRIPT_CONTEXT:-sweep}}"'


def cured_by(cure, slow=False):
    def register(function):
        marks = [pytest.mark.slow] if slow else []
        CASES.append(pytest.param(cure, function, id=function.__name__, marks=marks))
        return function

    return register


def site_script(site, name, body=""):
    return site.write(name, f"#!/bin/sh\n{MARK.format(folder=site.cluster.folder)}\n{body}\n")


@cured_by("name-hook")
def no_prolog(site):
    site.set(Prolog=None)


@cured_by("name-hook", slow=True)
def no_sweep_and_states_that_leave_out_idle_nodes(site):
    site.set(HealthCheckNodeState="ALLOC")
    site.cluster.configure("sweep = { resume = true; };")


@cured_by("call-hook")
def our_line_after_exit_0(site):
    site.set(Prolog=site_script(site, "prolog.sh", f"exit 0\n{site.ours('prolog')} || exit"))


@cured_by("call-hook", slow=True)
def an_epilog_that_may_leave_early(site):
    site.set(Epilog=site_script(site, "epilog.sh", '[ -z "$SLURM_JOB_GPUS" ] && exit 0\nexec true'))


@cured_by("link-hook")
def a_link_whose_name_run_parts_skips(site):
    folder = site_script(site, "prolog.d/10-site").parent
    (folder / "checks.sh").symlink_to(site.ours("prolog"))
    site.set(Prolog=site.write("prolog.sh", f"#!/bin/sh\nrun-parts --exit-on-error {folder}\n"))


@cured_by("link-hook", slow=True)
def a_pattern_without_ours(site):
    site.set(Prolog=site_script(site, "prolog.d/10-site.sh").parent / "[0-9][0-9]-*.sh")


@cured_by("wrap-hook")
def a_prolog_in_python(site):
    text = f"#!/usr/bin/python3\nopen('{site.cluster.home}/site-ran-prolog_slurmd', 'a')\n"
    site.set(Prolog=site.write("prolog.py", text))


@cured_by("wrap-hook", slow=True)
def one_script_for_prolog_and_epilog(site):
    script = site_script(site, "both.sh")
    site.set(Prolog=script, Epilog=script)


@cured_by("wrap-hook", slow=True)
def a_health_check_from_a_package(site):
    site.set(HealthCheckProgram="/bin/true")
    site.cluster.configure("sweep = { resume = true; };")


def older_prolog(site):
    return site.write("old/libexec/sanity-check/prolog", "#!/bin/sh\n")


@cured_by("rename-hook")
def an_older_installations_prolog(site):
    site.set(Prolog=older_prolog(site))


@cured_by("relink-hook")
def a_copy_of_ours_among_the_prologs(site):
    folder = site_script(site, "prolog.d/10-site").parent
    shutil.copy(site.ours("prolog"), folder / "50-checks")
    site.set(Prolog=folder / "*")


@cured_by("recall-hook")
def a_script_that_calls_an_older_installation(site):
    site.set(Prolog=site_script(site, "prolog.sh", f"  {older_prolog(site)} || exit # checks"))


@cured_by("let-hook-run")
def a_part_that_is_not_executable(site):
    folder = site.write("my prolog.d/50-checks", f"#!/bin/sh\nexec {site.ours('prolog')}\n", 0o644).parent
    site.set(Prolog=site_script(site, "prolog.sh", f"run-parts '{folder}'"))


@cured_by("sweep-schedule")
def a_sweep_only_at_the_start(site):
    # Slurm knows the word from 25.11, and dies of it beside any other. An earlier one ignores it.
    states = "START_ONLY" if site.cluster.slurm_release() >= (25, 11) else "START_ONLY,ALLOC,CYCLE"
    site.set(HealthCheckProgram=site.ours("sweep"), HealthCheckNodeState=states)


@cured_by("prolog-flags")
def no_hold_in_an_included_file(site):
    site.set(PrologFlags=None)
    with (site.etc / "slurm.conf").open("a") as file:
        file.write(f"Include {site.write('more.conf', '  prologflags = NoHold,Serial # a', 0o644)}\n")


@cured_by("timeout")
def short_timeouts(site):
    site.set(PrologEpilogTimeout=60, BatchStartTimeout=None)


@cured_by("budget")
def a_budget_beyond_slurms_longest_timeout(site):
    site.cluster.configure('limits = { boot_wait = "1m"; prolog_budget = "1d"; };')


@cured_by("reboot-settings")
def a_reboot_as_a_remedy_under_slurms_defaults(site):
    site.cluster.configure("remedies = { reboot = true; };")


@cured_by("reconfigure")
def a_controller_that_has_not_read_the_correction(site):
    site.set(BatchStartTimeout=10)
    site.reconfigure()
    site.set(BatchStartTimeout=600)


@cured_by("list-plugin")
def the_plugin_twice_and_after_pyxis(site):
    site.write("stack.d/pyxis.conf", "optional /absent/spank_pyxis.so\n", 0o644)
    site.write("stack.d/sanity-check.conf", f"# checks\nrequired {site.plugin}\n", 0o644)
    (site.etc / "plugstack.conf").write_text(f"\ninclude {site.site}/stack.d/*\noptional {site.plugin}\n")


@cured_by("list-plugin", slow=True)
def no_plugin(site):
    (site.etc / "plugstack.conf").write_text("# none")


@cured_by("list-plugin", slow=True)
def an_optional_copy_of_the_plugin(site):
    site.site.mkdir()
    (site.etc / "plugstack.conf").write_text(f"optional {shutil.copy(site.plugin, site.site)}\n")


def move_settings_to_a_drop_in(site):
    own = re.sub(r"(?m)^policy.*", "", site.settings.read_text())
    site.write(site.etc / "sanity-check.conf.d/10-cluster.conf", own, 0o644)
    site.settings.unlink()


@cured_by("create-configuration")
def no_configuration(site):
    move_settings_to_a_drop_in(site)


@cured_by("enforce")
def the_sample_configuration(site):
    move_settings_to_a_drop_in(site)
    site.write(site.settings, (CHECKOUT / "etc/sanity-check.conf").read_text(), 0o644)


@cured_by("enforce", slow=True)
def a_drop_in_that_observes(site):
    site.cluster.configure('policy = { max_restarts = 3; mode = "Observe"; };\r\n')


@cured_by("set-shared-dir")
def no_shared_dir(site):
    site.settings.write_text(re.sub(r"(?m)^shared_dir.*", "", site.settings.read_text()))


@cured_by("set-shared-dir", slow=True)
def an_empty_shared_dir(site):
    site.cluster.configure('shared_dir = "";')


@cured_by("create-shared-dir")
def a_shared_dir_that_is_not_there(site):
    site.cluster.configure(f'shared_dir = "{site.site}/it\'s shared";')


def own_shared_dir(site, more=""):
    site.cluster.configure(f'shared_dir = "{site.write("shared/.keep", "", 0o644).parent}"; {more}')
    return site.site / "shared"


@cured_by("release-brake")
def the_brake_is_on(site):
    own_shared_dir(site)
    site.cluster.run("sanity-check", "brake", "on", root=True)


@cured_by("release-brake", slow=True)
def the_brake_has_tripped(site):
    own_shared_dir(site, "policy = { brake = { max_nodes = 1; max_percent = 100; }; };")
    site.cluster.run("scontrol", "update", "NodeName=n4", "State=DRAIN", "Reason=sanity: gemm slow", root=True)
    # A drain in the very second of the release still counts.
    drained = int(time.time())
    wait_until("the next second", lambda: int(time.time()) > drained)


@cured_by("release-brake", slow=True)
def the_brakes_file_is_damaged(site):
    (own_shared_dir(site) / "brake").write_text("?")


@cured_by("give-to-root")
def a_users_configuration(site):
    os.chown(site.settings, 65534, -1)


@cured_by("close-to-writers")
def a_shared_dir_that_all_can_write(site):
    own_shared_dir(site).chmod(0o777)


@cured_by("open-to-readers")
def a_configuration_for_root_alone(site):
    site.settings.chmod(0o600)


@cured_by("hide-secret")
def a_webhook_that_all_can_read(site):
    secret = site.write("slack.url", "http://127.0.0.1:9/\n", 0o644)
    site.cluster.configure(f'notify = {{ webhooks = ( {{ url_file = "{secret}"; }} ); }};')


@cured_by("let-command-run")
def a_command_that_is_not_executable(site):
    command = site.write("replace-node", "#!/bin/sh\n", 0o644)
    site.cluster.configure(f'notify = {{ on_drain = ["{command}"]; }};')


@pytest.fixture(scope="module")
def cluster(standing_cluster):
    """Each test puts back what it changed, which is quicker than a reset."""
    standing_cluster.reset()
    return standing_cluster


def treat(site, cure):
    remarks = complaints(site.examine())
    assert {remark["cure"] for remark in remarks} == {cure}, remarks
    for remark in remarks:
        site.follow(remark)
    return [step for remark in remarks for step in remark["steps"]]


def assert_slurm_takes(site, steps):
    log = site.cluster.folder / "log/slurmctld.log"
    read = log.stat().st_size
    site.reconfigure()
    shown = site.cluster.run("scontrol", "show", "config").stdout
    for key, value in (line.split("=", 1) for step in steps if step["edit"] == "set" for line in step["lines"]):
        assert not re.search(rf"(error|fatal):.*{key}", log.read_bytes()[read:].decode())
        # From 25.05 it is shown as PrologTimeout and EpilogTimeout.
        name = key.replace("PrologEpilog", "Prolog(?:Epilog)?")
        running = re.search(rf"(?m)^{name}(?:\[0\])? *= (\S+)", shown)[1]
        assert set(value.lower().split(",")) <= set(running.lower().split(","))


@pytest.mark.parametrize(("cure", "break_it"), CASES)
def test_the_cure_is_accepted_and_ends_the_complaint(cluster, cure, break_it):
    with patient_of(cluster) as site:
        break_it(site)
        steps = treat(site, cure)
        if any(step["edit"] == "set" for step in steps) or cure.endswith("-hook") or cure == "let-hook-run":
            assert_slurm_takes(site, steps)
        if cure == "list-plugin":
            assert cluster.run("sbatch", "--help").stdout.count("--sanity-check=help") == 1
        after = site.examine(status=0)
        # The folder in that cure is an example, which this machine does not have.
        assert [remark["cure"] for remark in complaints(after)] == ["create-shared-dir"] * (cure == "set-shared-dir")
        assert after["enforcing"] == "yes"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cure", "break_it"), [case for case in CASES if "hook" in case.values[0] or case.values[0] == "list-plugin"]
)
def test_a_job_then_runs_our_hooks_and_the_sites_own(cluster, cure, break_it):
    cluster.reset()
    with patient_of(cluster) as site:
        break_it(site)
        sites_own = any("site-ran" in path.read_text("latin1") for path in site.site.rglob("*") if path.is_file())
        treat(site, cure)
        site.reconfigure()

        assert site.examine("--prove", root=False, status=0)["proved"]
        assert bool(list(cluster.home.glob("site-ran-*"))) == sites_own
        assert cluster.drained() == {}


def test_every_cure_has_a_case_that_ci_runs():
    """Lines reach the output only in a Cure, and a Cure needs a kind. So a new one needs a new kind, and a case."""
    sources = "".join(path.read_text() for path in (CHECKOUT / "tools").rglob("*.[ch]pp"))
    kinds = re.findall(r'"(.*?)"', re.search(r"SANITY_NAMES\(CureKind,(.*?)\)", sources, re.S)[1])

    assert Counter(re.findall(r"CureKind::(\w+)", sources)) == {kind.replace("-", "_"): 1 for kind in kinds}
    assert {case.values[0] for case in CASES if not case.marks} == set(kinds)


def test_the_text_has_the_same_steps_as_the_json(cluster):
    headings = {"run": "Run:", "set": "In {file}:", "append": "In {file}, at the end:"}
    headings |= {"insert": "In {file}, before line {line}:", "remove": "In {file}, remove line {line}."}
    headings |= {"replace": "In {file}, in the place of line {line}:"}
    with patient_of(cluster) as site:
        for break_it in (a_prolog_in_python, the_plugin_twice_and_after_pyxis, no_shared_dir, a_drop_in_that_observes):
            break_it(site)
        steps = [step for remark in site.examine()["remarks"] for step in remark["steps"]]
        text = cluster.run("sanity-check", "doctor", root=True, status=1).stdout

    assert {step["edit"] for step in steps} == set(headings)
    assert [line for line in text.splitlines() if line.startswith(" ")] == [
        line
        for step in steps
        for line in (" " * 9 + headings[step["edit"]].format(**step), *(" " * 13 + line for line in step["lines"]))
    ]
    assert "The checks are not enforced now" in text
