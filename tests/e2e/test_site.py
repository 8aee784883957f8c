"""The site's policy, and what its administrators have done, are respected."""

import json

import pytest

from job import SCRIPT_OUTPUT, Run, wait_until


def test_a_job_that_asks_for_nothing_is_untouched_even_on_a_faulty_node(cluster):
    cluster.fault("n1", "wrong-gemm")
    for options in ([], ["--sanity-check=none"], ["--sanity-check=gemm", "--sanity-check-when=restart"]):
        job = cluster.submit(*options, nodes=2, body="srun --nodes=1 --ntasks=1 printenv SLURM_STEP_ID")

        assert job.wait() == "COMPLETED"
        assert job.runs == [Run("n[1-2]", restart=0)]
        assert job.output == f"{SCRIPT_OUTPUT}\n0\n"
        assert job.admin_comment == ""
    assert cluster.drained() == {}


def test_no_option_weakens_a_required_check(cluster):
    cluster.configure('policy = { required_checks = ["gemm"]; on_fail = "stop"; };')
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit("--sanity-check=none", "--sanity-check-on-fail=warn")

    assert job.wait() == "CANCELLED"
    assert job.runs == []
    assert list(cluster.drained()) == ["n1"]


def test_an_administrators_drain_reason_and_comment_are_kept(cluster):
    cluster.fault("n2", "wrong-gemm")
    with cluster.node_checks_held():
        job = cluster.submit("--sanity-check=gemm", "--sanity-check-on-fail=stop", nodes=2)
        assert job.wait_for_nodes() == "n[1-2]"
        cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=replace fan 3", root=True)
        cluster.run("scontrol", "update", f"JobId={job.id}", "AdminComment=billed to lab 7", root=True)

    assert job.wait() == "CANCELLED"
    assert job.runs == []
    assert cluster.drained() == {"n2": "replace fan 3"}
    assert job.admin_comment.startswith("billed to lab 7 [sanity#0 stopped n2: ")


def test_observe_mode_reports_a_fault_and_changes_nothing(cluster):
    cluster.configure('policy = { mode = "observe"; };')
    cluster.fault("n2", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm", nodes=2)

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n[1-2]", restart=0)]
    assert "wrong result" in job.output
    assert "The site only reports failures here" in job.output
    assert cluster.drained() == {}


def test_with_no_configuration_file_the_checks_only_observe(cluster):
    # Drills live in the configuration, so a stand-in for the worker supplies the fault.
    device = {"kind": cluster.device_kind, "label": cluster.device}
    wrong = {"check": "gemm", "device": device, "outcome": "wrong", "detail": "product 3 differs"}
    events = "\n".join(json.dumps(event) for event in ({"devices": [device]}, {"measurement": wrong}))
    cluster.replace_program(f"worker-{cluster.device_kind}", f"read -r order\necho '{events}' >&3")
    cluster.remove_configuration()
    job = cluster.submit("--sanity-check=gemm")

    assert job.wait() == "COMPLETED"
    assert job.runs == [Run("n1", restart=0)]
    assert "wrong result: product 3 differs" in job.output
    assert "The site only reports failures here" in job.output
    assert cluster.drained() == {}


def test_one_check_can_observe_while_the_others_act(cluster):
    cluster.configure('policy = { observe_checks = ["gemm"]; };')
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm")

    assert job.wait() == "COMPLETED"
    assert cluster.drained() == {}
    job.wait_for_report(lambda seen: seen["tries"] and "would have drained n1" in " ".join(seen["tries"][0]["notes"]))


def test_a_partition_and_a_node_group_have_their_own_settings(cluster):
    cluster.configure("""
        partitions = ( { name = "train"; required_checks = ["gemm"]; on_fail = "stop"; } );
        node_groups = ( { nodes = "n2"; gemm = { floors = ( { model = "cpu"; tflops = 1e5; },
                                                            { model = "NVIDIA"; tflops = 1e5; } ); }; } );""")
    assert cluster.submit("--nodelist=n1").wait() == "COMPLETED"
    # With no plugin in its sbatch, as from slurmrestd.
    bare = cluster.home / "slurm.conf"
    bare.write_text((cluster.folder / "etc/slurm.conf").read_text().replace("PlugStackConfig=", "#"))
    assert cluster.submit("--nodelist=n2", prefix=["env", f"SLURM_CONF={bare}"]).wait() == "CANCELLED"
    assert "floor 100000" in cluster.drained()["n2"]


def test_a_recent_pass_is_reused_until_a_driver_event(cluster):
    cluster.watch_kernel_logs('reuse_pass_for = "10m";')

    def reuses():
        job = cluster.submit("--sanity-check=gemm")
        assert job.wait() == "COMPLETED"
        return "s earlier)" in job.output

    assert [reuses(), reuses()] == [False, True]
    cluster.log_to_kernel("n1", "NVRM: Xid (PCI:0000:91:00): 63, pid=0, Row Remapper: New row marked for remapping")
    assert [reuses(), reuses()] == [False, True]


@pytest.mark.parametrize(("to_head", "order"), [("true", ["requeued", "rival"]), ("false", ["rival", "requeued"])])
def test_a_requeued_job_goes_to_the_head_of_the_queue(cluster, to_head, order):
    cluster.configure(f"policy = {{ requeue_to_head = {to_head}; }};")
    blocker = cluster.submit("--exclusive", "--nodelist=n2", body="until [ -e go ]; do sleep 0.1; done")
    blocker.wait_for_start()
    cluster.fault("n1", "wrong-gemm")
    one_of_two = ["--exclusive", "--exclude=n[3-4]"]
    requeued = cluster.submit(*one_of_two, "--sanity-check=gemm", body="echo requeued >>order")
    wait_until("the drain", cluster.drained)
    rival = cluster.submit(*one_of_two, body="echo rival >>order")
    # Above what priority/basic hands out. Under Slurm 24.11's default plugin, every job here would have priority 1.
    cluster.run("scontrol", "update", f"JobId={rival.id}", "Priority=4294950000", root=True)
    wait_until("the requeued job to be eligible", requeued.is_eligible_again)
    (cluster.home / "go").touch()

    assert [rival.wait(), requeued.wait()] == ["COMPLETED"] * 2
    assert (cluster.home / "order").read_text().split() == order
