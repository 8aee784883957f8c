"""The catalogue of checks, the kernel's messages and the GPUs' floors."""

import re
from collections import defaultdict
from typing import Any

from .inputs import catalogue, source
from .markdown import code, ranges, table

# The workers hold these, and not the catalogue. A key without its check stands for every check's.
DEFAULTS = {
    "extra-products": "0",
    "passes": "1",
    "size": "chosen",
    "iterations": "chosen",
    "steps": "6",
    "tensor": "chosen",
    "pipeline": "chosen",
    "microbatches": "4",
    "samples": "32",
    "seconds": "60",
    "storage.size": "1G",
    "streams": "4",
    "rounds": "3",
    "files": "200",
}


def checks() -> str:
    def first_preset(name: str) -> str:
        return next((code(preset["name"]) for preset in catalogue()["presets"] if name in preset["checks"]), "")

    rows = [
        (code(check["name"]), first_preset(check["name"]), check["stage"], check["description"])
        for check in catalogue()["checks"]
    ]
    return table(["Check", "Preset", "Stage", "What it tests"], rows)


def amount(number: int, is_size: bool) -> str:
    power = (number.bit_length() - 1) // 10
    return f"{number / 1024**power:g}{' KMGT'[power]}".strip() if is_size else str(number)


def parameters() -> str:
    rows = [
        (
            code(each["name"]),
            DEFAULTS.get(each["name"]) or DEFAULTS[each["name"].partition(".")[2]],
            f"{amount(each['min'], each['is_size'])}-{amount(each['max'], each['is_size'])}",
            each["description"],
        )
        for each in catalogue()["parameters"]
        if not each["name"].endswith(".seed")
    ]
    return table(["Parameter", "Default", "Range", "Meaning"], rows)


def seeded_checks() -> str:
    names = [each["name"] for each in catalogue()["parameters"]]
    return code(*(name.removesuffix(".seed") for name in names if name.endswith(".seed")))


def tolerance(speed: Any) -> str:
    own = f"{speed['tolerance']:.0%}"
    if speed["over_site"] is None:
        return own
    site = f"T + {speed['over_site']:.0%}" if speed["over_site"] else "T"
    return f"{site}, at least {own}" if speed["tolerance"] else site


def speeds() -> str:
    alike = defaultdict(list)
    for check in catalogue()["checks"]:
        if speed := check["speed"]:
            alike[code(check["figure"]), tolerance(speed), "drains" if speed["drains"] else "warns"].append(
                check["name"]
            )
    return table(["Check", "Figure", "Tolerance", "If slow"], [(code(*names), *rule) for rule, names in alike.items()])


def floors() -> str:
    models = source("core/catalogue/gpu_models.cpp").partition("std::to_array<GpuModel>")[2].partition("});")[0]
    found = re.findall(r'\{"([^"]+)",\s*([\d.]+),\s*\{([\d.]+),\s*([\d.]+)\}', models)
    if not found or len(found) != models.count('{"'):
        raise ValueError("cannot read the table in core/catalogue/gpu_models.cpp")
    rows = [(model, *("" if floor == "0" else floor for floor in least)) for model, *least in sorted(found)]
    return table(
        ["Model", "`gemm`, TFLOP/s", "`memory`, GB/s", "`nvlink`, GB/s"], [row for row in rows if any(row[1:])]
    )


def numbered_messages() -> str:
    """Those that warn are the rule, and Xid 154 depends on its text, so the template speaks of those."""
    numbers: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: {"xid": [], "sxid": []})
    for message in catalogue()["kernel_messages"]:
        found = re.fullmatch(r"(s?xid)(\d+)", message["code"])
        if found and message["verdict"] != "warn" and message["code"] != "xid154":
            remedy = message["remedy"] if message["verdict"] == "drain" else "none"
            numbers[message["verdict"], remedy][found[1]].append(int(found[2]))
    rows = [
        (code(verdict), remedy, ranges(set(of["xid"])), ranges(set(of["sxid"])))
        for (verdict, remedy), of in sorted(numbers.items(), key=lambda item: (item[0][0] != "drain", item[0]))
    ]
    return table(["Verdict", "Remedy", "Xids", "SXids"], rows)


def other_messages() -> str:
    draining: dict[str, dict[str, None]] = defaultdict(dict)
    for message in catalogue()["kernel_messages"]:
        if "xid" not in message["code"] and message["verdict"] == "drain":
            draining[message["code"]][message["summary"]] = None
    return table(["Code", "Drains for"], [(code(name), "; ".join(summaries)) for name, summaries in draining.items()])


def parts() -> dict[str, str]:
    return {
        "CHECKS": checks(),
        "PARAMETERS": parameters(),
        "SEEDED": seeded_checks(),
        "SPEEDS": speeds(),
        "FLOORS": floors(),
        "XIDS": numbered_messages(),
        "MESSAGES": other_messages(),
        "DRILLS": code(*sorted(catalogue()["drills"])),
    }
