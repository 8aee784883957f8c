"""The plugin's options, from the table that it registers with Slurm."""

from .inputs import catalogue
from .markdown import code, sentence, table


def parts() -> dict[str, str]:
    rows = [
        (code(f"--{option['name']}={option['argument']}"), sentence(option["description"]))
        for option in catalogue()["options"]
    ]
    return {"OPTIONS": table(["Option", "Meaning"], rows)}
