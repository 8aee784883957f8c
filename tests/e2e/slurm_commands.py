"""Slurm's real commands behind scripts that note each call of ours, and can make it fail."""

import shutil


class SlurmCommands:
    """`before` is shell code that runs first, with the command line in $call. It fails the call by exiting."""

    def __init__(self, cluster, before=""):
        self.folder = cluster.home / "slurm"
        self.folder.mkdir()
        self.folder.chmod(0o777)
        self.log = self.folder / "calls"
        self.log.touch()
        self.log.chmod(0o666)
        self.setting = f'slurm = {{ bin_dir = "{self.folder}"; }};'
        for name in ("scancel", "scontrol", "sinfo", "squeue", "srun"):
            lines = [
                "#!/bin/sh",
                f'call="{name} $*" here={self.folder}',
                'printf "%s\\n" "$call" >>$here/calls',
                before,
            ]
            (self.folder / name).write_text("\n".join([*lines, f'exec {shutil.which(name)} "$@"\n']))
            (self.folder / name).chmod(0o755)

    def calls(self, containing=""):
        return [line for line in self.log.read_text().split("\n") if line and containing in line]
