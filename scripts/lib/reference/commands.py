"""Every command and option, from --help.

Releases of CLI11 differ in their headings, columns and wrapping, so the help is read as words and not by position.
"""

import re
from dataclasses import dataclass, field

from .inputs import built, output_of
from .markdown import code, sentence

# `sanity-check` hands these over to programs that a build may leave out.
OWN_PROGRAMS = ("certify", "monitor", "dashboard", "diagnose")
SAID_ONCE = {"--help", "--version", "--config", "--json"}
DESCRIPTION_COLUMN = 30

ENTRY = re.compile(
    r"""(?P<names>(?:-\w,\ ?)?[\w-]+)(?:\{\w*\})?
        (?:\ (?P<value>[A-Z\[][A-Z\[\]:.=|]+|\w+(?:\|\w+)+)(?=\ ))?
        (?:\ x\ (?P<count>\d+)|\ (?P<more>\.\.\.))?
        (?P<required>\ REQUIRED)?
        (?:\ Needs:\ (?P<needs>--\S+))?
        (?:\ Excludes:(?:\ --\S+)+)?
        \ (?P<description>.+)""",
    re.VERBOSE,
)


@dataclass
class Help:
    description: str = ""
    sections: dict[str, list[str]] = field(default_factory=dict)  # each entry is one line
    footer: str = ""


def parse(text: str) -> Help:
    head, *blocks = re.split(r"(?im)^(positionals|options|subcommands):\s*$", text)
    blocks[-1], mark, footer = blocks[-1].partition("\nExit status:")
    description = re.split(r"(?m)^(?:Usage:|.*\[OPTIONS\])", head)[0]
    parsed = Help(" ".join(description.split()), footer=" ".join((mark + footer).split()))
    for heading, block in zip(blocks[::2], blocks[1::2], strict=True):
        entries = re.split(rf"\n(?= {{1,{DESCRIPTION_COLUMN - 1}}}\S)", block)
        parsed.sections[heading.lower()] = [" ".join(entry.split()) for entry in entries if entry.strip()]
    return parsed


def read_entry(entry: str) -> re.Match[str]:
    found = ENTRY.fullmatch(entry)
    if not found:
        raise ValueError(f"cannot read this line of --help: {entry}")
    return found


def describe_positional(entry: re.Match[str]) -> str:
    name = entry["names"].upper() + (entry["more"] or "")
    return f"- {code(name if entry['required'] else f'[{name}]')}: {sentence(entry['description'])}"


def describe_option(entry: re.Match[str]) -> str:
    # "TEXT:DIR" is a type and the name of its validator.
    value = re.sub(r"^[A-Z]+:", "", entry["value"] or "")
    name = " ".join([re.sub(", ?", ", ", entry["names"]), *[value] * int(entry["count"] or 1)]).strip()
    needs = f" (with {code(entry['needs'])})" if entry["needs"] else ""
    return f"- {code(name)}{needs}: {sentence(entry['description'])}"


def describe(name: str, text: str) -> str:
    parsed = parse(text)
    entries = [describe_positional(read_entry(entry)) for entry in parsed.sections.get("positionals", [])]
    options = map(read_entry, parsed.sections["options"])
    entries += [describe_option(entry) for entry in options if entry["names"].split(",")[-1].strip() not in SAID_ONCE]
    footer = parsed.footer.removesuffix(" Bad usage or configuration gives 2.")
    paragraphs = [f"## {name}", sentence(parsed.description), "\n".join(entries), footer and sentence(footer)]
    return "\n\n".join(filter(None, paragraphs))


def parts() -> dict[str, str]:
    for program in OWN_PROGRAMS:
        built(f"libexec/sanity-check/{program}")
    names = [entry.split()[0] for entry in parse(output_of("bin/sanity-check", "--help")).sections["subcommands"]]
    sections = [describe(name, output_of("bin/sanity-check", name, "--help")) for name in names]
    sections.append(describe("sanity-checkd", output_of("bin/sanity-checkd", "--help")))
    return {"COMMANDS": "\n\n".join(sections)}
