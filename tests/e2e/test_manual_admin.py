"""The administrator's pages of the manual, followed block by block."""

import json
import os
import re
import shutil
import time
from contextlib import contextmanager

import pytest

import manual
from job import Job, wait_until
from made_up_fleet import PLANTED, MadeUpFleet
from programs import BUILD, CHECKOUT, execute
from servers import needs_prometheus, prometheus_over

pytestmark = pytest.mark.slow

PAGES = ("rollout", "triage", "repair", "monitoring", "nhc", "platforms")
# By words in the block.
NOT_RUN = {
    "systemctl enable --now sanity-checkd": "the test cluster has no systemd",
    "systemctl enable --now sanity-check-monitor": "the test cluster has no systemd",
    "systemctl reload prometheus": "the test cluster has no systemd; test_dashboard_live.py starts these programs",
}
FELL_OFF = "NVRM: Xid (PCI:0000:31:00): 79, pid=0, GPU has fallen off the bus."


@contextmanager
def following(name, run, variables="", swaps=None):
    """Gives a function that runs the block with the given words. In the end, each block must have been run.

    `swaps` has what to put in the place of a path or a duration that a test cannot have.
    """
    page = f"docs/{name}.md"
    left = [block for block in manual.blocks(page) if block.commands]
    left = [block for block in left if not any(words in block.text for words in NOT_RUN)]
    every = list(left)

    def follow(words, status=0):
        block = next(block for block in left + every if words in "\n".join(block.commands) + "\n")
        script = block.text if block.tag == "sh" else "\n".join(block.commands)
        for written, instead in (swaps or {}).items():
            script = script.replace(written, str(instead))
        if block in left:
            left.remove(block)
        return run("bash", "-euc", f"{variables}\n{script}", status=status).stdout

    yield follow
    assert [str(block) for block in left] == []


def root_of(cluster):
    return lambda *command, status: cluster.run(*command, root=True, status=status)


def answer(cluster, *command):
    return json.loads(cluster.run("sanity-check", *command, "--json", root=True, status=None).stdout)


def go_back_to_the_sample_configuration(cluster):
    cluster.altered = True
    main = cluster.folder / "etc/sanity-check.conf"
    own = re.sub(r"(?m)^(policy|shared_dir) .*", "", main.read_text())
    (main.parent / "sanity-check.conf.d/10-cluster.conf").write_text(own)
    main.write_text((CHECKOUT / "etc/sanity-check.conf").read_text())


def test_rollout_leads_from_observing_to_a_drill_that_drains_a_node(cluster):
    go_back_to_the_sample_configuration(cluster)
    ours = f"CONF={cluster.folder}/etc SHARED={cluster.folder}/published GPU={''.join(cluster.gres)} NODE=n3"
    variables = manual.block("docs/rollout.md", holding="CONF=").text + ours

    with following("rollout", root_of(cluster), variables) as follow:
        follow("CONF=")
        follow('755 "$SHARED"')
        follow("50-site.conf")
        assert "0 mistakes" in follow("--prove")
        assert answer(cluster, "doctor")["enforcing"] == "no"

        follow("sbatch")
        wait_until("the records", lambda: answer(cluster, "rollout")["jobs"]["checked"] >= 12)
        assert re.search(r"gemm +Enforce", follow("sanity-check rollout\n"))
        assert 'mode = "enforce"' in follow("--drop-in")
        follow('644 "$SHARED/70-rollout.conf"')
        assert answer(cluster, "doctor")["enforcing"] == "yes"

        follow("drills =")
        said = follow("srun")
        assert "stopped, as it should be" in said
        assert re.search(r"n3 sanity: gemm .*wrong result.*drill", said)
        follow("rm ")
        said = follow("resume")
        assert "n3: resumed" in said
        assert "0 mistakes, 0 warnings" in said
        assert cluster.drained() == {}


def test_triage_explains_a_drain_and_works_the_brake(cluster):
    cluster.watch_kernel_logs()
    cluster.log_to_kernel("n2", FELL_OFF)
    assert cluster.submit(nodes=2).wait() == "COMPLETED"
    cluster.wait_for_incidents("n2", 1)
    cluster.wait_until_no_program_runs()

    with following("triage", root_of(cluster), swaps={"dmesg": f"cat {cluster.sysroot('n2')}/dev/kmsg"}) as follow:
        assert re.search(r"n2 .* Xid 79.*next: Reboot the node", follow("sanity-check nodes"), re.S)
        assert "n2 sanity: kernel-log" in follow("--list-reasons")
        assert "power-cycle" in follow("explain", status=1)
        follow("INC0042")
        (drained,) = answer(cluster, "nodes")["drained"]
        assert drained["ours"]
        assert drained["reason"].startswith("INC0042 sanity: kernel-log")

        shown = manual.block("docs/triage.md", "The brake", "console").text
        assert "$ sanity-check brake\n" + follow("sanity-check brake\n") == shown
        follow("brake on")
        cluster.log_to_kernel("n1", FELL_OFF)
        assert cluster.submit("--nodelist=n1").wait() == "COMPLETED"
        follow("brake off")
        assert cluster.submit("--nodelist=n1").wait() == "CANCELLED"

        assert "drained in the prolog of job" in follow("history")
        assert re.search(r"Worst nodes.*\bn2\b", follow("stats"), re.S)
        assert "<html" in cluster.read("year.html")


def test_repair_returns_a_mended_node_and_certifies_the_cluster(cluster):
    cluster.fault("n2", "wrong-gemm")
    assert cluster.submit("--sanity-check=gemm", nodes=2).wait() == "COMPLETED"
    cluster.wait_for_incidents("n2", 1)
    cluster.wait_until_unused("n2")
    (cluster.home / "racks.csv").write_text(manual.block("docs/repair.md", tag="text").text)
    # A short burn, and no network: on shared cores, the grades of its speed are a matter of chance.
    brief = "--duration 2s --skip network,combined --set storage.size=8M --rack-map racks.csv"
    swaps = {"--duration 2h": brief, "/scratch": cluster.home}

    with following("repair", root_of(cluster), swaps=swaps) as follow:
        assert "n2: failed" in follow("retest", status=1)
        follow("--rma")
        assert "Serial number" in cluster.read("n2-ticket.txt")
        assert "nobody" not in cluster.read("n2-ticket.txt")
        cluster.fault("n2", "none")
        shown = manual.block("docs/repair.md", holding="not resumed").text
        assert "$ sanity-check resume n2\n" + follow("resume n2\n", status=3) == shown
        assert "n2: resumed" in follow("--repaired")
        wait_until("the note", lambda: "INC0042" in cluster.run("sanity-check", "history", "n2").stdout)

        wait_until("idle nodes", lambda: cluster.run("sinfo", "--noheader", "--format=%T").stdout == "idle\n")
        assert "4 nodes" in follow("-o may.json", status=None)
        assert '"A2"' in cluster.read("may.json")
        assert "<html" in cluster.read("may.html")
        shutil.copy(cluster.home / "may.json", cluster.home / "june.json")
        follow("--compare")


@needs_prometheus
def test_monitoring_writes_a_text_file_and_names_a_hot_gpu(tmp_path):
    fleet = MadeUpFleet(int(time.time()), 6 * 3600, 60)
    fleet.add_cluster("made-up", 4, {}, planted=PLANTED[:1])
    fleet.store(tmp_path)
    (tmp_path / "site.conf").write_text(f'state_dir = "{tmp_path}";')

    def run(*command, status):
        return execute(*command, status=status, env=os.environ | {"PATH": f"{BUILD}/bin:{os.environ['PATH']}"})

    with prometheus_over(tmp_path / "data") as url:
        swaps = {"/var/lib/prometheus/node-exporter": tmp_path, "diagnose": f"diagnose --prometheus {url}"}
        swaps[" monitor "] = f" monitor --once --config {tmp_path}/site.conf "
        with following("monitoring", run, swaps=swaps) as follow:
            follow("--textfile", status=None)
            assert 'source="checks"' in (tmp_path / "sanity-check.prom").read_text()
            assert "Thermal throttling: gpu3 gpu5 (job 4701)" in follow("diagnose", status=1)


def test_platforms_join_a_sites_own_prolog_and_folders_of_hooks_as_in_parallelcluster(cluster):
    hooks, image, cuda, mounts = (cluster.folder / name for name in ("hooks", "image", "cuda", "mounts.d"))
    swaps = {"/usr/libexec": cluster.folder / "libexec", "/opt/slurm/etc/scripts": hooks}
    swaps |= {"/etc/enroot/mounts.d": mounts, "/usr/share/sanity-check": CHECKOUT / "etc"}
    swaps |= {"/opt/sanity-check-cuda": cuda}
    cluster.altered = True
    for folder in (hooks / "prolog.d", hooks / "epilog.d", image / "lib", mounts):
        folder.mkdir(parents=True)
    for name in ("libnccl.so.2.28", "libcublasLt.so.13", "libtorch.so"):
        (image / "lib" / name).touch()
    (image / "lib/libnccl.so.2").symlink_to("libnccl.so.2.28")
    slurm_conf = cluster.folder / "etc/slurm.conf"

    def assert_proved_with(**settings):
        for key, value in settings.items():
            slurm_conf.write_text(re.sub(rf"(?m)^{key}=.*", f"{key}={value}", slurm_conf.read_text()))
        cluster.reconfigure()
        assert json.loads(cluster.run("sanity-check", "doctor", "--prove", "--json").stdout)["proved"]

    with following("platforms", root_of(cluster), f"IMAGE={image}", swaps) as follow:
        line = manual.block("docs/platforms.md", "Your own Prolog and Epilog").text
        own = hooks / "prolog.sh"
        own.write_text(f"#!/bin/sh\n{line.replace('/usr', str(cluster.folder))}exit 0\n")
        own.chmod(0o755)
        assert_proved_with(Prolog=own)

        follow("prolog.d")
        assert_proved_with(Prolog=f"{hooks}/prolog.d/*", Epilog=f"{hooks}/epilog.d/*")
        follow("mounts.d")
        assert "/usr/lib/sanity-check" in (mounts / "50-sanity-check.fstab").read_text()
        follow("$IMAGE")
        assert sorted(os.listdir(cuda)) == ["libcublasLt.so.13", "libnccl.so.2", "libnccl.so.2.28"]


@pytest.mark.skipif(not shutil.which("slurmrestd"), reason="slurmrestd is not on PATH")
def test_a_job_from_slurmrestd_gets_the_checks_that_it_asks_for(cluster):
    if cluster.gres or cluster.slurm_release() != (22, 5):
        pytest.skip("the page's request has no GPU, and is in the form of Slurm 22.05")
    request = manual.block("docs/platforms.md", tag="json").text.replace("/home/me", str(cluster.home))
    post = """
        slurmrestd -a rest_auth/local -s openapi/v0.0.38 "unix:$PWD/rest" & trap "kill $!" EXIT
        curl --silent --noproxy '*' --retry 30 --retry-delay 1 --retry-all-errors --unix-socket rest \\
          --header 'Content-Type: application/json' --data "$0" http://localhost/slurm/v0.0.38/job/submit
    """
    cluster.fault("n2", "wrong-gemm")
    job = Job(cluster, json.loads(cluster.run("sh", "-c", post, request).stdout)["job_id"])

    assert (job.wait(), job.restarts) == ("COMPLETED", 1)
    assert re.search(r"allreduce +pass", job.output)
    assert list(cluster.drained()) == ["n2"]


@pytest.mark.parametrize("name", PAGES)
def test_each_piece_of_configuration_is_accepted(name, tmp_path):
    for block in manual.blocks(f"docs/{name}.md", tag="conf"):
        if re.match(r"\w+=", block.text):  # slurm.conf
            continue
        text = f"host = {{ scripts = ( {block.text} ); }};" if block.text.startswith("{") else block.text
        (tmp_path / "site.conf").write_text(f'shared_dir = "{tmp_path}";\n{text}')

        # It reads the configuration, and acts on none of it. An error there would give status 2.
        execute(BUILD / "bin/sanity-check", "rollout", "--config", tmp_path / "site.conf", status=3)


def test_no_block_is_excused_that_has_gone_and_nhc_has_no_command():
    texts = [block.text for name in PAGES for block in manual.blocks(f"docs/{name}.md", tag="sh")]

    assert [words for words in NOT_RUN if not any(words in text for text in texts)] == []
    assert [block for block in manual.blocks("docs/nhc.md") if block.commands] == []
