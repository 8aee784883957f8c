"""docs/install.md and docs/rollout.md, followed as they are written, with the portable package."""

import json
import re
import shutil
from pathlib import Path

import pytest

import manual
from guests import LIBEXEC, OWNER
from job import wait_until
from programs import BUILD, CHECKOUT, execute

INSTALL, ROLLOUT = "docs/install.md", "docs/rollout.md"
DROP_INS = "/etc/slurm/sanity-check.conf.d"
HOOKS = "/^(Prolog|Epilog|PrologFlags|BatchStartTimeout|HealthCheck.*)=/d"
UNHOOK = f"sed -i -E '{HOOKS}' /etc/slurm/slurm.conf; echo PrologFlags=Contain >>/etc/slurm/slurm.conf"
UNHOOK += "; rm /etc/slurm/plugstack.conf"
# The page leaves these to the site.
VARIABLES = "SHARED=/site/published GPU= NODE=n2"


class Reader:
    """An administrator who types a page's blocks."""

    def __init__(self, guests):
        self.guests = guests
        self.typed = []

    def type(self, page, words, hosts=("n3",), user=(), status=0, before=""):
        block = manual.block(page, tag="sh", holding=words)
        self.typed.append(block)
        script = block.text.replace(" --gres=gpu:1", "") if page == INSTALL else block.text
        if page == ROLLOUT:
            before = manual.block(ROLLOUT, holding="CONF=").text + VARIABLES
        return [
            self.guests.on(host, *user, "bash", "-ec", f"{before}\n{script}", status=status).stdout for host in hosts
        ]


def everywhere(guests, script):
    for node in guests.nodes:
        guests.on(node, "bash", "-ec", script)


def restart_slurm(guests):
    guests.on("n3", "systemctl", "restart", "slurmctld")
    everywhere(guests, "systemctl restart slurmd")
    wait_until("idle nodes", lambda: guests.run("sinfo", "--noheader", "--format=%T").stdout == "idle\n")


@pytest.fixture
def site(cluster):
    """Guests whose Slurm has never seen sanity-check, with the package in /site/download."""
    packages = list(BUILD.glob("packages/*portable_amd64.deb"))
    if not packages:
        pytest.skip("run scripts/package --portable first")
    (cluster.folder / "download").mkdir(exist_ok=True)
    shutil.copy(packages[0], cluster.folder / "download")
    everywhere(cluster, f"umount {DROP_INS}; cp -a /etc/slurm /root/slurm; cp {LIBEXEC}/worker-cpu /root; {UNHOOK}")
    restart_slurm(cluster)
    # The rig's worker-cpu, whose products are small enough for emulation, stays in the place of the package's.
    everywhere(
        cluster,
        f"""dpkg --purge sanity-check-monitor sanity-check-node sanity-check
        rm -rf /var/lib/sanity-check /etc/slurm/sanity-check.conf
        dpkg-divert --local --no-rename --divert /root/worker-cpu.packaged {LIBEXEC}/worker-cpu
        install -D /root/worker-cpu {LIBEXEC}/worker-cpu""",
    )
    yield cluster
    everywhere(
        cluster,
        f"""rm -rf /etc/slurm {LIBEXEC}/worker-cpu; dpkg --purge sanity-check; mv /root/slurm /etc
        dpkg-divert --local --no-rename --remove {LIBEXEC}/worker-cpu
        mount --bind /site/etc/sanity-check.conf.d {DROP_INS}
        dpkg --install /root/rig/*.deb""",
    )
    execute("rm", "-rf", cluster.folder / "published")
    for node in cluster.drained():
        cluster.resume(node)
    restart_slurm(cluster)


def allow_for_emulation(guests):
    limits = re.sub(r"(?m)^(shared_dir|policy) .*", "", (CHECKOUT / "scripts/vm/slurm/sanity-check.conf").read_text())
    (guests.folder / "etc/10-emulation.conf").write_text(limits)
    everywhere(guests, "install -m 644 /site/etc/10-emulation.conf /etc/slurm/sanity-check.conf.d")


def add_doctors_lines(guests):
    """Returns them."""
    added = []
    for remark in json.loads(guests.on("n3", "sanity-check", "doctor", "--json", status=1).stdout)["remarks"]:
        if Path(remark["file"]).name in {"slurm.conf", "plugstack.conf"}:
            for node in guests.nodes:
                guests.on(node, "sh", "-c", 'umask 022; printf "%s\\n" "$@" >>"$0"', remark["file"], *remark["lines"])
            added += remark["lines"]
    return added


def ask(guests, *command):
    return json.loads(guests.on("n3", "sanity-check", *command, "--json", status=None).stdout)


def test_from_a_bare_slurm_to_enforcing_and_back(site):
    reader, every = Reader(site), site.nodes
    assert "sanity-check" not in site.run("sbatch", "--help").stdout

    reader.type(INSTALL, "apt install", every, before="cd /site/download")
    reader.type(INSTALL, "install -m 644", every)
    allow_for_emulation(site)
    [said] = reader.type(INSTALL, "sanity-check doctor\n", status=1)
    shown = manual.block(INSTALL, tag="conf").text.splitlines()
    for line in add_doctors_lines(site):
        assert line in said
        # This Slurm has a flag of its own, for job_container.
        assert line in shown or line == "PrologFlags=Contain,DeferBatch"
    assert "0 mistakes" in reader.type(INSTALL, "--prove")[0]
    assert reader.type(INSTALL, "first.out", user=OWNER, before="cd /site/home")[0].count("sanity-check: passed") == 1

    reader.type(ROLLOUT, "CONF=")
    reader.type(ROLLOUT, 'install -d -m 755 "$SHARED"')
    reader.type(ROLLOUT, "50-site.conf", every)
    assert "0 mistakes" in reader.type(ROLLOUT, "--prove")[0]
    reader.type(ROLLOUT, "seq 12")
    wait_until("the records", lambda: ask(site, "rollout")["jobs"]["checked"] >= 12)
    assert re.search(r"gemm +Enforce", reader.type(ROLLOUT, "sanity-check rollout\n")[0])
    assert 'mode = "enforce"' in reader.type(ROLLOUT, "--drop-in")[0]
    reader.type(ROLLOUT, 'install -m 644 "$SHARED', every)
    reader.type(ROLLOUT, "drills =", every)
    assert "stopped, as it should be" in reader.type(ROLLOUT, "srun")[0]
    assert "wrong result" in site.drained()["n2"]
    reader.type(ROLLOUT, 'rm "$CONF', every)
    assert "n2: resumed" in reader.type(ROLLOUT, "resume")[0]
    assert site.drained() == {}
    assert [str(block) for block in manual.blocks(ROLLOUT, tag="sh") if block not in reader.typed] == []

    reader.type(INSTALL, "apt remove", status=100)
    everywhere(site, UNHOOK)
    site.on("n3", "scontrol", "reconfigure")
    site.wait_until_no_job_runs()
    reader.type(INSTALL, "apt remove", every)
    site.on("n3", "test", "!", "-e", "/usr/bin/sanity-check")
    job = site.submit(nodes=2)
    assert job.wait() == "COMPLETED"
    assert "sanity-check" not in job.output

    # scripts/test-on-debian runs the others.
    left = [block.heading for block in manual.blocks(INSTALL, tag="sh") if block not in reader.typed]
    assert left == ["Make the package", "Use the site's MPI", "Build from source"]
