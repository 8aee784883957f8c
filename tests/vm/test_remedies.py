"""Remedies under systemd: services around a stand-in reset, and a guest that `scontrol reboot` really reboots."""

import json

from guests import LIBEXEC
from job import wait_until

DOUBLE_BIT = "NVRM: Xid (PCI:0000:91:00): 48, pid=0, An uncorrectable double bit error. "
FELL_OFF = "NVRM: Xid (PCI:0000:91:00): 79, pid=0, GPU has fallen off the bus. "
EXPORTER = "sanity-check-monitor"


def sweep_until(cluster, what, observe):
    return wait_until(what, lambda: cluster.on("n2", f"{LIBEXEC}/sweep") and observe())


def incidents(cluster, kind):
    return [json.loads(file.read_text()) for file in cluster.folder.glob(f"shared/nodes/n2/*.{kind}.*.json")]


def replace_n2(cluster):
    """Its log would drain it again in every later test. Slurm would set it down only once it has registered."""
    cluster.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=a fresh disk", root=True)
    cluster.boot("n2")


def test_the_exporter_is_stopped_for_a_reset_and_runs_again_afterwards(cluster):
    reset = cluster.write_script("reset", f"systemctl is-active {EXPORTER} >>/site/home/during || true")
    cluster.configure(f'remedies = {{ gpu_reset = true; reset_command = "{reset}"; }};')
    cluster.on("n2", "systemctl", "start", EXPORTER)
    try:
        cluster.log_to_kernel("n2", DOUBLE_BIT)
        sweep_until(cluster, "the resume", lambda: incidents(cluster, "resumed"))

        assert cluster.read("during") == "inactive\n"
        cluster.on("n2", "systemctl", "is-active", EXPORTER)
        assert [one["remedy"] for one in incidents(cluster, "remedied")] == ["gpu-reset"]
        assert cluster.drained() == {}
    finally:
        replace_n2(cluster)


def test_a_node_stays_ours_through_a_real_reboot_is_resumed_and_keeps_its_limit(cluster):
    cluster.configure("remedies = { reboot = true; max_per_node = 1; };")
    guest = cluster.process_of("n2")
    try:
        cluster.log_to_kernel("n2", FELL_OFF)
        reason = sweep_until(cluster, "the drain", cluster.drained)["n2"]
        wait_until("the evidence", lambda: incidents(cluster, "drained"))
        cluster.wait_until_no_program_runs()
        cluster.on("n2", f"{LIBEXEC}/sweep")
        wait_until("the guest to reboot", lambda: not (guest / "fd/0").exists())
        # With nothing of its last boot, as a node that has no disk.
        cluster.boot("n2")

        assert cluster.run("sinfo", "--noheader", "--nodes=n2", "--format=%E").stdout.startswith(
            f"{reason} : reboot issued"
        )
        [resumed] = sweep_until(cluster, "the resume", lambda: incidents(cluster, "resumed"))
        assert resumed["by"] == ""
        assert [one["remedy"] for one in incidents(cluster, "remedied")] == ["reboot"]
        assert cluster.submit("--nodelist=n2").wait() == "COMPLETED"

        cluster.log_to_kernel("n2", FELL_OFF)
        log = ["journalctl", "--boot", "--identifier=sanity-check"]
        sweep_until(cluster, "the limit", lambda: "remedies.max_per_node" in cluster.on("n2", *log).stdout)
        assert list(cluster.drained()) == ["n2"]
    finally:
        replace_n2(cluster)
