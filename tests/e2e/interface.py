"""What a program could rely on in a build: its options, JSON keys, exit statuses, metrics and paths."""

import json
import re
import shutil
import time

from job import wait_until
from made_up_node import MadeUpNode
from programs import BUILD, CHECKOUT, execute

COMMAND = BUILD / "bin/sanity-check"
RELEASES = sorted(path.parent for path in CHECKOUT.glob("tests/releases/*/interface.json"))
XID = "NVRM: Xid (PCI:0000:31:00): 79, pid=1, name=x, GPU has fallen off the bus."
CERTIFICATE = CHECKOUT / "tests/releases/0.1.0/certificate.json"


def keys_of(value, path=""):
    """Each key's path with its type, as in ".tries[].restart number". Null stands for any type, and is left out."""
    if isinstance(value, dict):
        return {key for name, part in value.items() for key in keys_of(part, f"{path}.{name}")} | {path}
    if isinstance(value, list):
        return {key for part in value for key in keys_of(part, f"{path}[]")} | {path}
    kinds = {bool: "boolean", int: "number", float: "number", str: "text"}
    return {path} if value is None else {path, f"{path} {kinds[type(value)]}"}


def differences(released, today, path=""):
    """Where today's JSON has lost or changed something of the released one. It may have more keys."""
    if isinstance(released, dict) and isinstance(today, dict):
        return [found for key in released for found in differences(released[key], today.get(key), f"{path}.{key}")]
    if isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        return [found for pair in zip(released, today, strict=True) for found in differences(*pair, f"{path}[]")]
    return [] if released == today else [f"{path}: {released!r} is now {today!r}"]


def answer(name, result):
    keys = keys_of(json.loads(result.stdout)) if result.stdout else set()
    # These depend on the machine.
    own = re.compile(r"\.(figures|numbers|facts|values|bands|devices\[\])\.|\.(readings|symptoms|references)\[\]")
    return {f"{name} exits {result.returncode}", *(f"{name} has {key}" for key in keys if not own.search(key))}


def options():
    commands = re.findall(r"^  ([a-z]+)  ", execute(COMMAND, "--help").stdout, re.M)
    return {
        f"{' '.join(['sanity-check', *command])} takes {option}"
        for command in [[], *([name] for name in commands)]
        for option in re.findall(r"(?<![\w-])(--?[a-z][a-z-]*)", execute(COMMAND, *command, "--help").stdout)
    }


def catalogue():
    listed = json.loads(execute(COMMAND, "list", "--json", "--config=/dev/null").stdout)
    return {
        *(f"check {check['name']} is {check['kind']}" for check in listed["checks"]),
        *(f"preset {preset['name']} has {check}" for preset in listed["presets"] for check in preset["checks"]),
        *(f"parameter {each['name']} takes {each['min']} to {each['max']}" for each in listed["parameters"]),
    }


def commands(folder):
    (folder / "log").write_text(XID + "\n")
    floor = 'gemm = { floors = ( { model = "cpu"; tflops = 9000; } ); };'
    for name, text in {
        "healthy": "\n/*\n[    0.000000] Linux version 6.8.0\n*/\n",
        "slow": floor,
        "broken": "polcy = 1;",
    }.items():
        (folder / name).write_text(f'state_dir = "{folder}/state"; storage_dir = "{folder}"; {text}')
    small = "--duration=1s --set storage.size=16M --set storage.files=20"
    lines = [
        "list --config=healthy",
        *(f"run --checks=gemm,allreduce --device=cpu --config={name}" for name in ("healthy", "slow", "broken")),
        "run --checks=gem --config=healthy",
        "explain log --config=healthy",
        "explain healthy --config=healthy",
        f"certify --device=cpu --output=new.json {small} --config=healthy",
        "certify --compare old.json old.json",
    ]
    (folder / "old.json").write_bytes(CERTIFICATE.read_bytes())
    ran = {line: execute(COMMAND, *line.split(), "--json", cwd=folder, status=None) for line in lines}
    return {fact for line, result in ran.items() for fact in answer(line, result)}


def metrics_in(text):
    rows = re.findall(r"^(sanity_\w+)\{(.*)\} ", text, re.M)
    return {f"metric {name} has label {label}" for name, labels in rows for label in re.findall(r'(\w+)="', labels)}


def node_metrics(folder, stored):
    node = MadeUpNode(folder)
    node.log(XID)
    state = shutil.copytree(stored / "nodes/n1/state", folder / "state")
    # One metric is of the last five minutes alone.
    for record in state.glob("jobs/*/*.json"):
        record.write_text(json.dumps(json.loads(record.read_text()) | {"time": int(time.time())}))
    (folder / "site.conf").write_text(f'state_dir = "{state}";')
    arguments = ["--once", "--config", folder / "site.conf", "--sysroot", folder, "--node=n1"]
    text = execute(COMMAND, "monitor", *arguments, env=node.environment, status=None).stdout
    # Some metrics need a GPU under load or a running job, so of those only the names are held.
    names = re.findall(rb"sanity_[a-z_]+(?=\0)", (BUILD / "libexec/sanity-check/monitor").read_bytes())
    return metrics_in(text) | {f"the exporter knows {name.decode()}" for name in names}


def paths():
    programs = ("prolog", "epilog", "sweep")
    names = ["bin/sanity-check", "lib/slurm/sanity-check.so", *(f"libexec/sanity-check/{name}" for name in programs)]
    return {f"path {name}" for name in names if (BUILD / name).is_file()}


def without_cluster(folder, stored):
    (folder / "node").mkdir()
    return options() | catalogue() | commands(folder) | paths() | node_metrics(folder / "node", stored)


def on_cluster(cluster):
    """Drains n1 of an idle cluster, and returns it to service."""
    cluster.configure(f'notify = {{ command = ["/bin/sh", "-c", "cat >{cluster.home}/told"]; }};')
    cluster.fault("n1", "wrong-gemm")
    job = cluster.submit("--sanity-check=gemm", "--nodelist=n1")
    job.wait_for_report(lambda report: report["state"] == "failed")
    cluster.wait_for_incidents("n1", 1)
    cluster.wait_until_unused("n1")

    def ask(line, *more):
        words = (*line.format(job.id).split(), *more, "--json")
        return answer(line, cluster.run("sanity-check", *words, root=True, status=None))

    lines = ("report {}", "nodes", "history n1", "history n1 --rma", "brake", "doctor --nodes", "retest n1")
    facts = {fact for line in lines for fact in ask(line)}
    facts |= metrics_in(cluster.run("sanity-check", "monitor", "--once", "--collect=fleet").stdout)
    facts |= {f"a message has {key}" for key in keys_of(json.loads(wait_until("it", lambda: cluster.read("told"))))}
    facts |= {f"sbatch takes {name}" for name in re.findall(r"--sanity[\w-]*", cluster.run("sbatch", "--help").stdout)}
    cluster.fault("n1", "none")
    # It gave a wrong result.
    return facts | ask("resume n1", "--repaired")
