"""The Boutiques descriptor and the reference page, both made from the declared settings."""

import json
from pathlib import Path
from typing import Any

from fairconn import __version__
from fairconn.cli.parser import describe
from fairconn.settings.declare import Declaration, declarations
from fairconn.settings.levels import DECLARED, GROUPS, LEVELS, levels_of

EXIT_CODES = {
    1: "A worker was killed, or something unforeseen failed.",
    16: "INPUT is not a dataset that can be processed.",
    17: "The analysis level is unknown.",
    18: "The selection matches no data.",
    64: "A flag or study-file key is wrong.",
    65: "The data cannot be used as they are.",
    66: "A needed file does not exist.",
    73: "OUTPUT cannot be created, or holds results of other settings.",
    74: "Reading or writing failed.",
}


def _input(name: str, kind: str, description: str, **more: Any) -> dict[str, Any]:
    return {
        "id": name,
        "name": name.replace("_", " "),
        "description": description,
        "type": kind,
        "value-key": f"[{name.upper()}]",
        **more,
    }


def _flag(declared: Declaration) -> dict[str, Any]:
    # A SOURCE is a pattern, which is no file to mount.
    is_file = declared.kind is Path and declared.metavar == "FILE"
    kind = "File" if is_file else {bool: "Flag", int: "Number", float: "Number"}.get(declared.kind, "String")
    name = f"no_{declared.name}" if declared.default is True else declared.name
    details = {
        "command-line-flag": "--" + name.replace("_", "-"),
        "optional": True,
        "integer": declared.kind is int,
        "list": declared.depth > 0,
        "value-choices": list(declared.choices),
    }
    help_text = f"Turn this off: {declared.help}" if declared.default is True else describe(declared)
    return _input(name, kind, help_text, **{key: value for key, value in details.items() if value})


def descriptor() -> str:
    inputs = [
        _input("input_dataset", "File", "The derivatives; never written to."),
        _input("output_location", "String", "The folder for the results."),
        _input("analysis_level", "String", "The analysis level.", **{"value-choices": list(LEVELS)}),
        _input("config", "File", "A study file.", optional=True, **{"command-line-flag": "--config"}),
        *map(_flag, DECLARED.values()),
    ]
    content = {
        **{"name": "fairconn", "tool-version": __version__, "schema-version": "0.5"},
        "description": "From preprocessed fMRI to prediction of behaviour and a test of its fairness.",
        "command-line": " ".join(["fairconn", *(entry["value-key"] for entry in inputs)]),
        "inputs": inputs,
        "output-files": [{"id": "results", "name": "results", "path-template": "[OUTPUT_LOCATION]"}],
        "error-codes": [{"code": code, "description": text} for code, text in EXIT_CODES.items()],
    }
    return json.dumps(content, indent=1) + "\n"


def reference_page() -> str:
    lines = [
        "# Settings",
        "",
        "`make generated` writes this page from the declarations in `fairconn/settings`.",
        "Each flag is also a study-file key, without its dashes. Underscores work in place of hyphens.",
    ]
    for group in GROUPS:
        lines += [
            "",
            f"## {group.title} ({', '.join(levels_of(group))})",
            "",
            "| flag | meaning |",
            "| --- | --- |",
        ]
        for declared in declarations(group):
            value = " ".join(declared.metavar) if isinstance(declared.metavar, tuple) else declared.metavar or "NAME"
            usage = (
                declared.flag if declared.kind is bool else f"{declared.flag} {value}{' ...' * (declared.depth == 1)}"
            )
            flags = [usage, *declared.aliases, *[f"--no-{declared.flag[2:]}"] * (declared.default is True)]
            meaning = describe(declared).replace("<", "&lt;")
            lines.append(f"| {', '.join(f'`{flag}`' for flag in flags)} | {meaning} |")
    lines += ["", "## Exit codes", "", "| code | meaning |", "| --- | --- |"]
    return "\n".join([*lines, *(f"| {code} | {text} |" for code, text in EXIT_CODES.items()), ""])
