"""Fresh data for each job, and what follows from a wrong result: its seed, and the jobs that ran on the device."""

import json

import pytest

# In the place of the worker: a gemm that notes its order, and tests the type that lags. If there is a file `bad`, n2
# gets another result from the seed's data.
WORKER = """exec /usr/bin/python3 -c '
import json, os, sys
order = json.loads(sys.stdin.readline())
node = order["team"]["members"][0]
with open(sys.argv[1] + "/orders", "a") as orders:
    print(json.dumps(order), file=orders)
tested = order["types_tested"].get(node, {})
seed = order["settings"].get("gemm.seed", order["seed"])
device = {"kind": "cpu", "label": "cpu", "model": "made up", "uuid": node}
is_bad = node == "n2" and os.path.exists(sys.argv[1] + "/bad")
measurement = {
    "check": "gemm", "device": device, "outcome": "verified", "figures": {"tflops": 1}, "digest": "fixed",
    "seed": seed, "seeded_digest": str(seed + is_bad),
    "covered": {"types": [min(("fp16", "int8"), key=lambda name: tested.get(name, 0))]},
}
for event in ({"devices": [device]}, {"measurement": measurement}):
    os.write(3, json.dumps(event).encode() + b"\\n")
' """


def ask(cluster, *command, status=0):
    return cluster.run("sanity-check", *command, root=True, status=status).stdout


def take_orders(cluster):
    cluster.wait_until_no_program_runs()
    orders = [json.loads(line) for line in (cluster.home / "orders").read_text().splitlines()]
    (cluster.home / "orders").unlink()
    return {order["team"]["members"][0]: order for order in orders}


def test_a_device_that_the_others_outvote_has_its_seed_and_its_jobs_on_file(cluster):
    cluster.replace_program(f"worker-{cluster.device_kind}", WORKER + str(cluster.home))
    passed = cluster.submit("--sanity-check=gemm", "--nodelist=n2")
    assert passed.wait() == "COMPLETED"
    first = take_orders(cluster)["n2"]
    unchecked = cluster.submit("--sanity-check=none", "--nodelist=n2")
    assert unchecked.wait() == "COMPLETED"

    (cluster.home / "bad").touch()
    job = cluster.submit("--sanity-check=gemm", "--nodelist=n[1-3]", nodes=3)
    assert job.wait() == "FAILED"
    orders = take_orders(cluster)
    (seed,) = {order["seed"] for order in orders.values()}
    assert seed != first["seed"]
    assert (first["types_tested"], orders["n2"]["types_tested"]) == ({}, {"n2": {"fp16": 1}})
    assert cluster.drained() == {
        "n2": f"sanity: gemm cpu wrong result: differs from 2 like devices, seed {seed} (job {job.id})"
    }
    command = f"sanity-check run --checks gemm --set gemm.seed={seed}"
    for text in (job.output, ask(cluster, "report", job.id, status=1), ask(cluster, "nodes")):
        assert f"To reproduce: {command}\n" in text

    (exposure,) = json.loads(ask(cluster, "nodes", "--json"))["drained"][0]["evidence"]["exposures"]
    assert [listed["job"] for listed in exposure["jobs"]] == [int(unchecked.id), int(passed.id)]
    user = (cluster.folder / "user").read_text().strip()
    assert f"job {unchecked.id}  {user}  " in ask(cluster, "history", "n2")

    for node in ("n1", "n2", "n3"):
        cluster.wait_until_unused(node)
    assert "differs from 2 like devices" in ask(cluster, "resume", "--despite-wrong-result", "n2", status=1)
    assert take_orders(cluster)["n2"]["settings"] == {"gemm.seed": seed}


def test_the_command_of_a_prologs_finding_repeats_its_seed(cluster):
    earlier = cluster.submit("--sanity-check=gemm", "--nodelist=n1")
    assert earlier.wait() == "COMPLETED"
    cluster.wait_until_no_program_runs()
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm", "--nodelist=n1")
    assert job.wait() == "CANCELLED"
    cluster.wait_for_incidents("n1", 1)

    evidence = json.loads(ask(cluster, "nodes", "--json"))["drained"][0]["evidence"]
    finding = evidence["findings"][0]
    assert cluster.drained()["n1"].endswith(f", seed {finding['seed']} (drill, job {job.id})")
    assert [listed["job"] for listed in evidence["exposures"][0]["jobs"]] == [int(earlier.id)]
    job.wait_for_output(f"To reproduce: {finding['reproduce']}")
    again = json.loads(cluster.run(*finding["reproduce"].split(), "--json", status=None).stdout)
    assert again["measurements"][0]["seed"] == finding["seed"]


def test_a_postmortem_has_a_fresh_seed_and_lists_the_job_that_failed(cluster):
    cluster.fault("n2", "wrong-gemm", only="postmortem")
    job = cluster.submit("--sanity-check=gemm", "--nodelist=n[1-2]", nodes=2, body="exit 1")
    assert job.wait() == "FAILED"
    cluster.wait_for_incidents("n2", 1)

    evidence = json.loads(ask(cluster, "nodes", "--json"))["drained"][0]["evidence"]
    assert [listed["job"] for listed in evidence["exposures"][0]["jobs"]] == [int(job.id)]
    job.wait_for_output(f"To reproduce: {evidence['findings'][0]['reproduce']}\n")
    prolog = json.loads(ask(cluster, "report", job.id, "--json", status=1))["tries"][0]["measurements"]
    (seed,) = {measured["seed"] for measured in prolog if measured["check"] == "gemm"}
    assert evidence["findings"][0]["seed"] not in {seed, None}


def test_jobs_take_a_gpu_through_its_types_and_hold_it_to_its_own_digest(cluster):
    if not cluster.gres:
        pytest.skip("needs a GPU")
    gemms = []
    for _ in range(6):
        job = cluster.submit("--sanity-check=gpu,gemm", "--nodelist=n1")
        assert job.wait() == "COMPLETED"
        cluster.wait_until_no_program_runs()
        measured = json.loads(ask(cluster, "report", job.id, "--json"))["tries"][0]["measurements"]
        gemms += [each for each in measured if each["check"] == "gemm"]

    assert len({tuple(each["covered"]["types"]) for each in gemms}) == 6
    assert len({each["seeded_digest"] for each in gemms}) == 6
    assert [each["known_digests"]["own"] for each in gemms] == 3 * [""] + 3 * [gemms[0]["digest"]]
    history = ask(cluster, "history", "n1")
    print(history)
    assert "gemm by type: " in history
