"""sanity-check certify, on the live cluster and on one machine."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from job import wait_until
from programs import BUILD, CHECKOUT, execute

SMALL = ("--set", "storage.size=16M", "--set", "storage.files=20")
COMMAND = (BUILD / "bin/sanity-check", "certify")


def certify(cluster, *options, seconds=1, **how):
    ran = cluster.run("sanity-check", "certify", f"--duration={seconds}s", "--output=c.json", *SMALL, *options, **how)
    return ran, json.loads((cluster.home / "c.json").read_text())


def at_home(cluster):
    """Root's own home is the machine's."""
    return ("--storage-dir", cluster.home)


def graded(certificate, dimension, grade):
    return [node["name"] for node in certificate["nodes"] if node["grades"][dimension] == grade]


def nodes_drained(cluster):
    return json.loads(cluster.run("sanity-check", "nodes", "--json", status=None).stdout)["drained"]


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


def certify_process(cluster):
    """The command itself, and none of its examiners."""
    return int(execute("pgrep", "--oldest", "--full", f"^{cluster.folder}/libexec/sanity-check/certify ").stdout)


def wait_for_phase(cluster, phase):
    path = cluster.home / "c.json"
    wait_until(phase, lambda: path.exists() and phase in json.loads(path.read_text())["unfinished"])


@pytest.mark.quiet
def test_a_slow_link_and_a_slow_disk_each_lower_their_own_grade_and_drain_nothing(cluster):
    cluster.fault("n2", "slow-link")
    cluster.configure('drills = ( { node = "n3"; fault = "slow-storage"; slowdown = 50; } );')
    ran, certificate = certify(cluster, "--partition=train", "--skip=combined", *at_home(cluster), root=True, status=1)

    assert certificate["verdict"] == "fail"
    assert graded(certificate, "network", "F") == ["n2"]
    assert graded(certificate, "storage", "F") == ["n3"]
    assert graded(certificate, "compute", "F") == graded(certificate, "compute", None) == []
    assert {defect["node"] for defect in certificate["fix_first"][:2]} == {"n2", "n3"}
    assert len(certificate["pairs"]) == 6
    assert "combined_tflops" not in certificate["nodes"][0]["devices"][0]["values"]
    assert [step["nodes"] for step in certificate["storage_scaling"]] == [1, 2, 4]
    assert "n2, network F: " in ran.stdout
    assert cluster.drained() == {}
    assert files_in(cluster.home) == ["c.html", "c.json"]


def test_if_asked_it_drains_the_convicted_node_and_no_other(cluster):
    cluster.run("scontrol", "update", "NodeName=n4", "State=DRAIN", "Reason=new fans", root=True)
    cluster.configure(
        'policy = { default_checks = ["gemm"]; };'
        'drills = ( { node = "n1"; fault = "wrong-gemm"; }, { node = "n2"; fault = "wrong-storage"; } );'
    )
    options = ("--partition=train", "--skip=network,combined", "--drain", *at_home(cluster))
    ran, certificate = certify(cluster, *options, root=True, status=1)

    assert f"certify: n1: burn {cluster.device} wrong result" in ran.stderr
    assert graded(certificate, "compute", "F") == ["n1"]
    assert graded(certificate, "storage", "F") == ["n2"]
    assert "new fans" in certificate["nodes"][3]["lost"]
    cluster.wait_for_incidents("n1", 1)
    (listed,) = [node for node in nodes_drained(cluster) if node["node"] == "n1"]
    assert listed["evidence"]["reason"].startswith(f"burn {cluster.device} wrong result")
    assert certificate["drained"] == ["n1"]
    drained = cluster.drained()
    assert drained.pop("n1").startswith(f"sanity: burn {cluster.device} wrong result")
    assert drained == {"n4": "new fans"}


def test_the_combined_load_convicts_a_node_that_errs_only_there(cluster):
    cluster.configure('drills = ( { node = "n2"; fault = "wrong-combined"; } );')
    _, certificate = certify(cluster, "n[1-2]", "--skip=storage", "--drain", root=True, status=1)

    assert graded(certificate, "compute", "F") == certificate["drained"] == ["n2"]
    assert certificate["fix_first"][0]["summary"].endswith("under the combined load")
    assert certificate["nodes"][0]["devices"][0]["values"]["combined_tflops"] > 0
    assert certificate["cluster"]["values"]["combined_allreduce_gb_per_s"] > 0
    assert "combined_write_gb_per_s" not in certificate["nodes"][0]["values"]
    assert cluster.drained()["n2"].startswith(f"sanity: burn {cluster.device} wrong result")


@pytest.mark.slow
def test_the_combined_load_names_a_straggler(cluster):
    cluster.configure('drills = ( { node = "n2"; fault = "slow-combined"; slowdown = 10; } );')
    _, certificate = certify(cluster, "n[1-3]", status=None)

    worst = next(defect for defect in certificate["fix_first"] if defect["dimension"] == "compute")
    assert (worst["node"], worst["device"], worst["grade"]) == ("n2", cluster.device, "C")
    assert worst["metric"] in ("combined_extra_loss_percent", "combined_behind_percent")
    assert graded(certificate, "compute", "C") == ["n2"]
    assert certificate["drills"] == ["slow-gemm"]


@pytest.mark.slow
def test_the_combined_load_begins_again_without_a_node_that_dies(cluster):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(certify, cluster, "n[1-3]", seconds=2, status=3)
        wait_for_phase(cluster, "combined")
        wait_until("the checkpoints", lambda: len(list(cluster.home.glob("sanity-check-storage.*"))) == 3)
        cluster.kill_node("n2")
        _, certificate = running.result()

    assert certificate["unfinished"] is None
    assert [node["name"] for node in certificate["nodes"] if node["lost"]] == ["n2"]
    assert ["combined_tflops" in node["devices"][0]["values"] for node in certificate["nodes"]] == [True, False, True]
    assert "F" not in certificate["cluster"]["grades"].values()


@pytest.mark.slow
def test_an_interruption_of_the_combined_load_keeps_the_other_phases(cluster):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(certify, cluster, "n[1-2]", seconds=3, status=3)
        wait_for_phase(cluster, "combined")
        wait_until("the checkpoints", lambda: list(cluster.home.glob("sanity-check-storage.*")))
        os.kill(certify_process(cluster), signal.SIGINT)
        _, certificate = running.result()

    assert "combined load" in certificate["unfinished"]
    assert certificate["nodes"][0]["grades"]["storage"] is not None
    wait_until("the folder to go", lambda: files_in(cluster.home), lambda names: names == ["c.html", "c.json"])


@pytest.mark.parametrize(("setting", "swings"), [("", True), ("burn = { load_swings = false; };", False)])
def test_the_site_can_switch_off_the_swings_of_a_burn(tmp_path, setting, swings):
    (tmp_path / "conf").write_text(f'state_dir = "{tmp_path}/state"; {setting}')
    command = (COMMAND[0], "run", "--checks=burn", "--config=conf", "--device=cpu", "--json", "--set")
    report = json.loads(execute(*command, "burn.seconds=2", cwd=tmp_path).stdout)

    (burn,) = [found for found in report["measurements"] if "load_swings" in found["figures"]]
    assert (burn["figures"]["load_swings"] > 0) == swings
    assert "burn.steady" in execute(*command, "burn.steady=0", cwd=tmp_path, status=2).stderr


def test_it_goes_on_when_a_node_dies(cluster):
    # The hang keeps the burn from ending before the node is killed.
    cluster.configure('drills = ( { node = "n2"; fault = "hang-gemm"; } );')
    with ThreadPoolExecutor() as pool:
        running = pool.submit(certify, cluster, "n[1-3]", "--skip=combined", status=3)
        wait_for_phase(cluster, "burn")
        # Killed with its orders unread, a node resets its connection, as no power cut does, and srun ends the step.
        cluster.wait_for_worker("n2")
        cluster.kill_node("n2")
        _, certificate = running.result()

    assert certificate["verdict"] == "incomplete"
    assert certificate["unfinished"] is None
    assert [node["name"] for node in certificate["nodes"] if node["lost"]] == ["n2"]
    assert graded(certificate, "network", None) == graded(certificate, "storage", None) == ["n2"]
    assert [pair["nodes"] for pair in certificate["pairs"]] == [["n1", "n3"]]


@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL", "scancel"])
def test_an_interruption_keeps_the_measurements_and_leaves_no_data_behind(cluster, how):
    with ThreadPoolExecutor() as pool:
        endless = ("--set", "storage.rounds=100", "--set", "storage.size=1G")
        running = pool.submit(
            certify, cluster, "n1", "--skip=network", *endless, status=None if how == "SIGKILL" else 3
        )
        wait_until("the folder", lambda: list(cluster.home.glob("sanity-check-storage.*")))
        if how == "scancel":
            cluster.run("scancel", "--name=sanity-check-certify")
        else:
            os.kill(certify_process(cluster), signal.Signals[how])
        _, certificate = running.result()

    assert "storage" in certificate["unfinished"]
    assert certificate["nodes"][0]["grades"]["compute"] is not None
    assert certificate["nodes"][0]["grades"]["storage"] is None
    assert certificate["curves"]["bands"]["tflops"]["median"]
    wait_until("the job to end", lambda: not cluster.run("squeue", "--noheader").stdout)
    if how == "SIGKILL":
        # Slurm may then kill the whole job, with the process that would have removed the folder. No data stays.
        assert sum(path.stat().st_size for path in cluster.home.glob("sanity-check-storage.*/*")) == 0
    else:
        wait_until("the folder to go", lambda: files_in(cluster.home), lambda names: names == ["c.html", "c.json"])


def test_an_interruption_in_the_queue_takes_the_job_back(cluster):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(cluster.run, "sanity-check", "certify", "n1", "--slurm-option=--hold", status=3)
        wait_until("the job", lambda: "PENDING" in cluster.run("squeue", "--format=%T").stdout)
        os.kill(certify_process(cluster), signal.SIGINT)
        assert "before the job began" in running.result().stderr

    wait_until("the job to end", lambda: not cluster.run("squeue", "--noheader").stdout)
    assert files_in(cluster.home) == []


def test_burn_and_storage_are_ordinary_checks_and_a_slow_disk_drains_nothing(cluster):
    cluster.fault("n2", "slow-storage")
    job = cluster.submit(
        "--sanity-check=burn,storage", "--sanity-check-set=burn.seconds=1,storage.size=16M,storage.files=20", nodes=2
    )

    assert job.wait() == "COMPLETED"
    assert "TFLOP/s" in job.output
    assert f"GB/s (in {cluster.home})" in job.output
    assert cluster.drained() == {}


def test_one_machine_needs_no_slurm_and_two_certificates_compare(tmp_path):
    (tmp_path / "sensor").write_text("23500\n")
    (tmp_path / "conf").write_text(f'storage_dir = "{tmp_path}"; certify = {{ inlet_sensor = "{tmp_path}/sensor"; }};')
    options = ("--config=conf", "--device=cpu", "--duration=1s", "--output=c.json", "--json", *SMALL)
    certificate = json.loads(execute(*COMMAND, *options, cwd=tmp_path).stdout)

    assert certificate == json.loads((tmp_path / "c.json").read_text())
    assert certificate["cluster"]["grades"]["compute"] == "A"
    assert certificate["cluster"]["grades"]["thermal"] is None
    assert certificate["nodes"][0]["values"]["inlet_celsius"] == 23.5
    assert certificate["nodes"][0]["values"]["combined_write_gb_per_s"] > 0
    assert {gap["dimension"] for gap in certificate["not_measured"] if not gap["metric"]} >= {"thermal", "network"}
    assert files_in(tmp_path) == ["c.html", "c.json", "conf", "sensor"]
    assert "sustained rate" in execute(*COMMAND, "--compare", "c.json", "c.json", cwd=tmp_path).stdout
    assert "exists" in execute(*COMMAND, *options, cwd=tmp_path, status=2).stderr


def test_an_inlet_sensor_that_is_not_wired_leaves_the_recorded_value(tmp_path):
    (tmp_path / "sensor").write_text("255000\n")
    (tmp_path / "conf").write_text(f'certify = {{ inlet_sensor = "{tmp_path}/sensor"; }};')
    options = ("--config=conf", "--device=cpu", "--duration=1s", "--skip=network,storage", "--inlet=21", "--json")
    certificate = json.loads(execute(*COMMAND, *options, cwd=tmp_path).stdout)
    assert certificate["nodes"][0]["values"]["inlet_celsius"] == 21


def test_a_stored_certificate_of_the_first_schema_is_drawn():
    assert "n3" in execute(*COMMAND, "--draw", CHECKOUT / "tests/releases/0.1.0/certificate.json").stdout


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--duration=9d", "between 1s and 7d"),
        ("--skip=storge", "storage"),
        ("--drain", "need a list of nodes"),
        ("--rack-map=absent.csv", "absent.csv: cannot be read"),
        ("--rack-map=/dev/zero", "larger than 16 MiB"),
        ("--output=absent/c.json", "cannot write in"),
        (f"--output={__file__}/c.json", "Not a directory"),
        ("--storage-dir=absent", "cannot write in absent"),
        ("", "it is empty"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(tmp_path, option, complaint):
    assert complaint in execute(*COMMAND, option, cwd=tmp_path, status=2).stderr
    assert files_in(tmp_path) == []
