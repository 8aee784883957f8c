"""`sanity-check report JOB`, on the login host."""


def places(attempt, check, verdict):
    return sorted(f["node"] for f in attempt["findings"] if (f["check"], f["verdict"]) == (check, verdict))


def test_a_requeued_job_has_both_tries(cluster):
    cluster.fault("n2", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm,allreduce", nodes=2)
    assert job.wait() == "COMPLETED"

    def complete(report):
        tries = report["tries"]
        return (
            report["state"] == "passed"
            and len(tries) == 2
            and places(tries[0], "gemm", "fault")
            and len(places(tries[1], "gemm", "pass")) == 2
        )

    report = job.wait_for_report(complete)
    first, second = report["tries"]
    assert (report["schema"], report["job"]) == (1, job.id)
    assert (first["restart"], first["outcome"]) == (0, "requeued")
    assert first["reason"].startswith(f"n2: gemm {cluster.device} wrong result")
    assert places(first, "gemm", "fault") == ["n2"]
    assert (second["restart"], second["outcome"]) == (1, "ran")
    assert places(second, "gemm", "pass") in (["n1", "n3"], ["n3", "n4"])
    assert {f["device"] for f in second["findings"] if f["check"] == "gemm"} == {cluster.device}

    text = cluster.run("sanity-check", "report", job.id, status=None).stdout
    for fact in ("requeued", "n2", "wrong result", "TFLOP/s"):
        assert fact in text

    page = cluster.run("sanity-check", "report", job.id, "--html").stdout
    assert first["reason"] in page


def test_a_stopped_job_has_failed_and_one_without_checks_is_unchecked(cluster):
    cluster.fault("n1", "wrong-gemm")
    stopped = cluster.submit("--sanity-check=gemm", "--sanity-check-on-fail=stop")
    assert stopped.wait() == "CANCELLED"
    plain = cluster.submit("--sanity-check=none")
    assert plain.wait() == "COMPLETED"

    report = stopped.wait_for_report(lambda report: report["state"] == "failed")
    assert [(attempt["restart"], attempt["outcome"]) for attempt in report["tries"]] == [(0, "stopped")]
    assert plain.wait_for_report(bool)["state"] == "unchecked"
