"""Tables, lists and sentences in Markdown."""

import re
from collections.abc import Iterable, Sequence


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return re.sub(" +", " ", "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")

    return "\n".join([line(headings), "|" + "---|" * len(headings), *map(line, rows)])


def code(*names: str) -> str:
    return ", ".join(f"`{name}`" for name in names)


def sentence(text: str) -> str:
    """Help is written for a terminal, so its options and quoted words become code here."""
    text = re.sub(r"(?<![\w`-])--[a-z][\w=-]*", r"`\g<0>`", text)
    text = re.sub(r"(?<!\w)'([\w-]+)'(?!\w)", r"`\1`", text)
    return text if text.endswith(".") else text + "."


def ranges(numbers: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
