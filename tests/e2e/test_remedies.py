"""Resets and reboots on the test cluster, and a plain scontrol resume. No GPU is reset, and no host rebooted."""

import json
import time

import pytest

from job import wait_until
from made_up_node import MadeUpNode

DOUBLE_BIT = "NVRM: Xid (PCI:0000:31:00): 48, pid=512, name=python, An uncorrectable double bit error (DBE)"
FELL_OFF = "NVRM: Xid (PCI:0000:31:00): 79, pid=0, GPU has fallen off the bus."
# It restarts the slurmd of its own node, when the test lets it, with a new boot id and an empty kernel log.
REBOOT = """#!/bin/sh
node=$(hostname) root={folder}/state/root
slurmd=$(cat {folder}/run/$node.pid)
(
  kill "$slurmd"
  while [ -e "/proc/$slurmd/fd/0" ] || [ ! -e $root/power ]; do sleep 0.1; done
  cat /proc/sys/kernel/random/uuid >$root/proc/sys/kernel/random/boot_id
  : >$root/dev/kmsg
  exec /usr/sbin/slurmd -N "$node" -b
) </dev/null >/dev/null 2>&1 &
"""


def incidents(cluster, node="n1"):
    found = [json.loads(file.read_text()) for file in cluster.folder.glob(f"shared/nodes/{node}/[0-9]*.json")]
    order = ["drained", "remedied", "resumed"]
    return sorted(found, key=lambda one: (one["time"], order.index(one["kind"])))


def wait_for_kinds(cluster, *kinds):
    return wait_until(kinds, lambda: incidents(cluster), lambda seen: tuple(one["kind"] for one in seen) == kinds)


def sweep(cluster):
    """A remedy goes on behind the sweep's back."""
    cluster.wait_until_unused("n1")
    cluster.sweep("n1")
    cluster.wait_until_no_program_runs()


def sweep_until(cluster, what, observe):
    return wait_until(what, lambda: sweep(cluster) or observe())


def drain_by_log(cluster, message):
    cluster.log_to_kernel("n1", message)
    assert list(sweep_until(cluster, "the drain", cluster.drained)) == ["n1"]
    cluster.wait_for_incidents("n1", 1)


def install_nvidia_smi(cluster, shell_code=""):
    """Returns the file in which it notes each call."""
    root = cluster.sysroot("n1")
    cluster.add_to_sysroot("n1", {"usr/bin/nvidia-smi": f'#!/bin/sh\necho "$@" >>{root}/resets\n{shell_code}\n'})
    (root / "usr/bin/nvidia-smi").chmod(0o755)
    (root / "resets").touch()
    return root / "resets"


@pytest.fixture(autouse=True)
def _no_real_gpu(cluster):
    if cluster.gres:
        pytest.skip("remedies are never tried beside a real GPU")


def test_a_pending_remap_is_reset_once_its_gpu_is_free_and_the_node_resumed(cluster):
    node = MadeUpNode(cluster.sysroot("n1"))
    cluster.show_stand_ins_as_gpus(
        f'environment = ["LD_LIBRARY_PATH={cluster.folder}/state/root/lib"]; remedies = {{ gpu_reset = true; }};'
    )
    resets = install_nvidia_smi(cluster, f": >{node.root}/lib/nvml.script")
    node.script("2.remap_pending 1  5.processes 1")
    drain_by_log(cluster, DOUBLE_BIT)
    sweep(cluster)
    assert resets.read_text() == ""

    node.script("2.remap_pending 1")
    sweep_until(cluster, "the resume", lambda: not cluster.drained())
    assert resets.read_text() == "--gpu-reset\n"
    _, remedied, resumed = wait_for_kinds(cluster, "drained", "remedied", "resumed")
    assert (remedied["remedy"], remedied["comment"], resumed["by"]) == ("gpu-reset", "", "")

    # Nobody has answered for an event that comes after the reset.
    drain_by_log(cluster, DOUBLE_BIT)


@pytest.mark.slow
def test_a_reset_that_fails_is_on_record_and_a_reboot_that_slurm_refuses_too(cluster):
    cluster.watch_kernel_logs(more="remedies = { gpu_reset = true; reboot = true; max_per_node = 9; };")
    resets = install_nvidia_smi(cluster, "echo 'GPU 00000000:31:00.0: In use by another client'; exit 255")
    drain_by_log(cluster, DOUBLE_BIT)
    reason = cluster.drained()
    sweep_until(cluster, "both to fail", lambda: len(list(cluster.folder.glob("shared/remedies/*.over"))) == 2)
    sweep(cluster)
    _, reset, reboot = wait_until("the causes", lambda: incidents(cluster), lambda seen: seen[-1]["comment"])

    assert "In use by another client" in reset["comment"]
    assert "no RebootProgram" in reboot["comment"]
    assert len(resets.read_text().splitlines()) == 1
    assert cluster.drained() == reason


@pytest.mark.slow
def test_the_drill_of_a_lost_gpu_gets_no_remedy(cluster):
    cluster.watch_kernel_logs(more="remedies = { gpu_reset = true; reboot = true; };")
    cluster.fault("n1", "gpu-lost")
    sweep(cluster)
    cluster.wait_for_incidents("n1", 1)
    cluster.fault("n1", "none")
    sweep(cluster)

    assert "Xid 79" in cluster.drained()["n1"]
    assert not (cluster.folder / "shared/remedies").exists()


@pytest.mark.slow
def test_a_reset_outlasts_the_minute_that_slurm_gives_a_health_check(cluster):
    wrapper = cluster.folder / "etc/sweep"
    script = f"#!/bin/sh\nSLURM_CONF={cluster.folder}/etc/slurm.conf exec {cluster.folder}/libexec/sanity-check/sweep\n"
    cluster.start(1, {"slurm.conf": f"HealthCheckProgram={wrapper}\nHealthCheckInterval=3\n", "sweep": script})
    cluster.watch_kernel_logs(more="remedies = { gpu_reset = true; };")
    resets = install_nvidia_smi(cluster, "sleep 65")
    cluster.log_to_kernel("n1", DOUBLE_BIT)
    wrapper.chmod(0o755)
    wait_until("the reset", resets.read_text)

    wait_for_kinds(cluster, "drained", "remedied", "resumed")
    assert resets.read_text() == "--gpu-reset\n"
    assert cluster.drained() == {}


@pytest.mark.slow
@pytest.mark.parametrize("slurm_gives_up", [False, True])
def test_the_daemon_has_slurm_reboot_a_node_after_its_job_and_resumes_it(cluster, slurm_gives_up):
    program = cluster.folder / "etc/reboot"
    settings = f"RebootProgram={program}\nReturnToService=0\nResumeTimeout={1 if slurm_gives_up else 600}\n"
    cluster.start(1, {"slurm.conf": settings, "reboot": REBOOT.format(folder=cluster.folder)})
    program.chmod(0o755)
    cluster.watch_kernel_logs(more='remedies = { reboot = true; }; sweep = { interval = "2s"; };')
    cluster.start_daemons()
    job = cluster.submit(body="until [ -e go ]; do sleep 0.2; done")
    job.wait_for_start()
    cluster.log_to_kernel("n1", FELL_OFF)
    reason = wait_until("the drain", cluster.drained)["n1"]
    cluster.sweep("n1")
    (cluster.home / "go").touch()
    assert job.wait() == "COMPLETED"

    rebooting = f"{reason} : reboot issued" + (" : reboot timed out" if slurm_gives_up else "")
    wait_until(rebooting, lambda: cluster.run("sinfo", "--noheader", "--format=%E").stdout.strip(), rebooting.__eq__)
    (cluster.sysroot("n1") / "power").touch()

    _, remedied, resumed = wait_for_kinds(cluster, "drained", "remedied", "resumed")
    assert (remedied["remedy"], resumed["by"]) == ("reboot", "")
    assert cluster.submit().wait() == "COMPLETED"


def wait_a_moment_after_the_drain(cluster):
    """A job that starts at once may have been given the node before it was drained."""
    [file] = cluster.folder.glob("shared/nodes/n1/*.drained.*.json")
    wait_until("the drain to age", lambda: time.time() > file.stat().st_mtime + 3)


@pytest.mark.slow
def test_the_sweep_ends_the_incident_of_a_plain_resume_and_a_fault_that_is_still_there_begins_another(cluster):
    node = MadeUpNode(cluster.sysroot("n1"))
    cluster.show_stand_ins_as_gpus(f'environment = ["LD_LIBRARY_PATH={cluster.folder}/state/root/lib"];')
    node.script("2.remap_pending 1")
    drain_by_log(cluster, DOUBLE_BIT)
    wait_a_moment_after_the_drain(cluster)
    cluster.resume("n1")
    sweep(cluster)

    first, resumed, second = wait_for_kinds(cluster, "drained", "resumed", "drained")
    assert resumed["by"] == "scontrol"
    assert (first["checks"], second["checks"]) == (["gpu", "kernel-log"], ["gpu"])
    assert list(cluster.drained()) == ["n1"]


def test_the_next_job_ends_the_incident_of_a_plain_resume(cluster):
    cluster.watch_kernel_logs()
    drain_by_log(cluster, DOUBLE_BIT)
    wait_a_moment_after_the_drain(cluster)
    cluster.resume("n1")

    assert cluster.submit("--nodelist=n1").wait() == "COMPLETED"
    assert wait_for_kinds(cluster, "drained", "resumed")[1]["by"] == "scontrol"


@pytest.mark.slow
def test_a_job_that_was_given_the_node_before_its_drain_ends_no_incident(cluster):
    cluster.watch_kernel_logs()
    go = cluster.home / "go"
    # As a site's own slow Prolog would, before ours.
    hold = f'[ "$SLURM_JOB_ID" != "$(cat {cluster.home}/late)" ] || until [ -e {go} ]; do sleep 0.2; done'
    cluster.replace_program("prolog", f"{hold}\nexec {cluster.keep_program('prolog')}")
    late = cluster.submit("--nodelist=n1", "--hold")
    (cluster.home / "late").write_text(str(late.id))
    cluster.run("scontrol", "release", str(late.id))
    wait_until("the job to have the node", lambda: "n1" in cluster.run("squeue", "--format=%N").stdout)
    cluster.log_to_kernel("n1", DOUBLE_BIT)
    cluster.submit("--nodelist=n1")
    cluster.wait_for_incidents("n1", 1)
    wait_a_moment_after_the_drain(cluster)
    go.touch()

    late.wait()
    cluster.wait_until_no_program_runs()
    assert [one["kind"] for one in incidents(cluster)] == ["drained"]


@pytest.mark.slow
def test_a_job_that_waited_for_our_own_resume_adds_none(cluster):
    cluster.watch_kernel_logs()
    drain_by_log(cluster, DOUBLE_BIT)
    job = cluster.submit("--nodelist=n1")
    wait_a_moment_after_the_drain(cluster)
    cluster.run("sanity-check", "resume", "n1", root=True)

    assert job.wait() == "COMPLETED"
    cluster.wait_until_no_program_runs()
    assert wait_for_kinds(cluster, "drained", "resumed")[1]["by"] != "scontrol"
