"""The Boutiques descriptor and the reference page, both made from the declared settings."""

import json
from pathlib import Path
from typing import Any

from fairconn import __version__
from fairconn.cli.parser import heading, help_text
from fairconn.settings.declare import Arity, Declaration, declarations
from fairconn.settings.levels import DECLARED, GROUPS, LEVELS

EXIT_CODES = {
    1: "A worker was killed, or something unforeseen failed.",
    16: "INPUT is not a dataset that can be processed.",
    17: "The analysis level is unknown.",
    18: "The selection matches no data.",
    64: "A flag or study-file key is wrong.",
    65: "The data cannot be used as they are.",
    66: "A needed file does not exist, or cannot be read.",
    70: "The results are whole, but a part of their report could not be drawn.",
    73: "OUTPUT cannot be created, or holds results of other settings.",
    74: "Reading or writing failed.",
}


def descriptor() -> str:
    """Write ``containers/boutiques.json``, which tells platforms such as CBRAIN how to run the command."""
    level = _boutiques_input("analysis_level", "String", "The analysis level.")
    level["value-choices"] = list(LEVELS)
    config = _boutiques_input("config", "File", "A study file.")
    config["optional"] = True
    config["command-line-flag"] = "--config"
    inputs = [
        _boutiques_input("input_dataset", "File", "The derivatives; never written to."),
        _boutiques_input("output_location", "String", "The folder for the results."),
        level,
        config,
    ]
    inputs.extend(_boutiques_flag(declared) for declared in DECLARED.values())

    placeholders = [entry["value-key"] for entry in inputs]
    content = {
        "name": "fairconn",
        "tool-version": __version__,
        "schema-version": "0.5",
        "description": "From preprocessed fMRI to prediction of behaviour and a test of its fairness.",
        "command-line": " ".join(["fairconn", *placeholders]),
        "inputs": inputs,
        "output-files": [{"id": "results", "name": "results", "path-template": "[OUTPUT_LOCATION]"}],
        "error-codes": [{"code": code, "description": meaning} for code, meaning in EXIT_CODES.items()],
    }
    return json.dumps(content, indent=1) + "\n"


def _boutiques_input(name: str, kind: str, description: str) -> dict[str, Any]:
    return {
        "id": name,
        "name": name.replace("_", " "),
        "description": description,
        "type": kind,
        "value-key": f"[{name.upper()}]",
    }


def _boutiques_flag(declared: Declaration) -> dict[str, Any]:
    if declared.default is True:
        # Boutiques can only add a flag, so a switch that is on is offered as its opposite.
        entry = _boutiques_input(f"no_{declared.name}", "Flag", f"Turn this off: {declared.help}")
        entry["command-line-flag"] = _negated_flag(declared)
    else:
        entry = _boutiques_input(declared.name, _boutiques_type(declared), help_text(declared))
        entry["command-line-flag"] = declared.flag
    entry["optional"] = True
    if declared.kind is int:
        entry["integer"] = True
    if declared.arity is not Arity.ONE:
        entry["list"] = True
    if declared.choices:
        entry["value-choices"] = list(declared.choices)
    return entry


def _boutiques_type(declared: Declaration) -> str:
    if declared.kind is bool:
        return "Flag"
    if declared.kind in (int, float):
        return "Number"
    # A SOURCE is a pattern, which is no file to mount.
    if declared.kind is Path and declared.metavar == "FILE":
        return "File"
    return "String"


def reference_page() -> str:
    """Write ``docs/settings.md``: a table of flags for each group of settings, and the exit codes."""
    lines = [
        "# Settings",
        "",
        "`make generated` writes this page from the declarations in `fairconn/settings`.",
        "Each flag is also a study-file key, without its dashes. Underscores work in place of hyphens.",
    ]
    for group in GROUPS:
        lines += ["", f"## {heading(group)}", "", "| flag | meaning |", "| --- | --- |"]
        lines += [_reference_row(declared) for declared in declarations(group)]
    lines += ["", "## Exit codes", "", "| code | meaning |", "| --- | --- |"]
    lines += [f"| {code} | {meaning} |" for code, meaning in EXIT_CODES.items()]
    return "\n".join(lines) + "\n"


def _reference_row(declared: Declaration) -> str:
    usage = [declared.flag]
    if declared.kind is not bool:
        usage.extend(declared.value_names)
    if declared.arity is Arity.LIST:
        usage.append("...")
    spellings = [" ".join(usage), *declared.aliases]
    if declared.default is True:
        spellings.append(_negated_flag(declared))
    flags = ", ".join(f"`{spelling}`" for spelling in spellings)
    # Markdown would take <parcels> for an HTML tag.
    meaning = help_text(declared).replace("<", "&lt;")
    return f"| {flags} | {meaning} |"


def _negated_flag(declared: Declaration) -> str:
    return "--no-" + declared.flag.removeprefix("--")
