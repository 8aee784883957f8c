"""The site's policy, and what its administrators have done, are respected."""

import json

from job import SCRIPT_OUTPUT, Run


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
    assert "observe" in job.output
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
    assert "observe" in job.output
    assert cluster.drained() == {}
