"""An installation for doctor to look at: a test breaks it, follows doctor's cures, and gets it back as it was."""

import json
import re
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from programs import execute


def set_keys(text, lines):
    for line in lines:
        text, count = re.subn(rf"(?im)^ *{line.split('=')[0]} *=.*", line, text)
        text += "" if count else f"\n{line}\n"
    return text


class Patient:
    def __init__(self, cluster):
        self.cluster = cluster
        self.etc = cluster.folder / "etc"
        self.site = self.etc / "site"
        self.settings = self.etc / "sanity-check.conf"
        self.plugin = cluster.folder / "lib/slurm/sanity-check.so"
        self.was_reconfigured = False

    def ours(self, name):
        return self.cluster.folder / "libexec/sanity-check" / name

    def write(self, name, text, mode=0o755):
        """A file of the site's, or one at any absolute path."""
        path = self.site / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def set(self, **settings):
        """In slurm.conf. None takes the key out."""
        path = self.etc / "slurm.conf"
        text = set_keys(path.read_text(), [f"{key}={value}" for key, value in settings.items()])
        path.write_text(re.sub(r"(?m)^\w+=None$", "", text))

    def reconfigure(self):
        self.was_reconfigured = True
        self.cluster.reread_slurms_files()

    def examine(self, *options, root=True, status=None):
        result = self.cluster.run("sanity-check", "doctor", "--json", *options, root=root, status=status)
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def follow(self, remark, root=Path("/")):
        """Does to the letter what the remark says. `root` is where a node's files are to be seen."""
        for step in remark["steps"]:
            if step["edit"] == "run":
                self.cluster.run("sh", "-ec", "\n".join(step["lines"]), root=True)
                continue
            path = root / step["file"].lstrip("/")
            lines = path.read_text().splitlines() if path.exists() else []
            at = step["line"] - 1
            if step["edit"] == "set":
                lines = set_keys("\n".join(lines), step["lines"]).splitlines()
            else:
                span = {"append": slice(len(lines), None), "insert": slice(at, at)}
                span |= {"replace": slice(at, at + 1), "remove": slice(at, at + 1)}
                lines[span[step["edit"]]] = step["lines"]
            path.write_text("".join(f"{line}\n" for line in lines))


@contextmanager
def patient_of(cluster):
    patient = Patient(cluster)
    with tempfile.TemporaryDirectory() as saved:
        execute("cp", "-a", patient.etc, saved)
        before = set(patient.etc.rglob("*"))
        try:
            yield patient
        finally:
            shutil.rmtree(patient.site, ignore_errors=True)
            for path in set(patient.etc.rglob("*")) - before:
                path.unlink()
            execute("cp", "-a", Path(saved, "etc"), cluster.folder)
            if patient.was_reconfigured:
                patient.reconfigure()


def complaints(report):
    return [remark for remark in report["remarks"] if remark["gravity"] != "note"]
