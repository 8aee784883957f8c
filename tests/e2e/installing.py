"""What an administrator does with an installed package, on a cluster that was started bare."""

import json
import shutil
from pathlib import Path


def hook_into_slurm(cluster, prefix):
    etc = cluster.folder / "etc"
    shutil.copy(prefix / "share/sanity-check/sanity-check.conf", etc)
    # As the manual says for a Slurm whose commands are elsewhere than the build took them to be.
    (etc / "sanity-check.conf.d/20-slurm.conf").write_text(
        f'slurm = {{ bin_dir = "{Path(shutil.which("scontrol")).parent}"; }};\n'
    )
    for remark in json.loads(cluster.run(prefix / "bin/sanity-check", "doctor", "--json", status=1).stdout)["remarks"]:
        if Path(remark["file"]).name in {"slurm.conf", "plugstack.conf"}:
            with open(remark["file"], "a") as file:
                file.writelines(f"{line}\n" for line in remark["lines"])
    (etc / "plugstack.conf").chmod(0o644)
    cluster.reconfigure()


def enforce(cluster):
    settings = cluster.folder / "etc/sanity-check.conf"
    settings.write_text(settings.read_text().replace('mode = "observe"', 'mode = "enforce"'))
