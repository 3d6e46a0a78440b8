"""The command line, built from the declared settings."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from fairconn import __version__
from fairconn.errors import UsageError, suggest
from fairconn.settings.declare import Declaration, Settings, declarations
from fairconn.settings.levels import GROUPS, levels_of


class Parser(argparse.ArgumentParser):
    """Returns only what was typed, and raises instead of exiting."""

    def __init__(self, prog: str, description: str, usage: str | None = None) -> None:
        super().__init__(prog, usage, description, allow_abbrev=False, argument_default=argparse.SUPPRESS)
        self.add_argument("--version", action="version", version=f"fairconn {__version__}")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")

    def add_settings(self, settings: type[Settings], title: str) -> None:
        section = self.add_argument_group(title)
        for declared in declarations(settings):
            action = section.add_argument(declared.flag, *declared.aliases, **_arguments(declared))
            # Labs' scripts spell flags with underscores too.
            for flag in action.option_strings:
                self._option_string_actions.setdefault(flag[:2] + flag[2:].replace("-", "_"), action)

    def values(self, argv: list[str] | None) -> dict[str, Any]:
        typed, unknown = self.parse_known_args(argv)
        if unknown:
            hint = suggest(unknown[0], self._option_string_actions) if unknown[0].startswith("-") else ""
            raise UsageError(f"Unknown argument {unknown[0]!r}. {hint}")
        return vars(typed)


def describe(declared: Declaration) -> str:
    """A setting's help, with its choices and its default."""
    text = declared.help
    if declared.choices:
        text += f" Choices: {', '.join(declared.choices)}."
    if declared.default is not False and declared.default not in (None, (), ""):
        values = declared.default if declared.depth else [declared.default]
        text += f" Default: {' '.join(str(value).lower() if value is True else str(value) for value in values)}."
    return text


def _arguments(declared: Declaration) -> dict[str, Any]:
    arguments: dict[str, Any] = {"dest": declared.name, "help": describe(declared).replace("%", "%%")}
    if declared.kind is bool:
        return arguments | {"action": argparse.BooleanOptionalAction if declared.default else "store_true"}
    arguments["metavar"] = declared.metavar or "NAME"
    if declared.depth == 2:
        return arguments | {"action": "append", "nargs": len(declared.metavar or ())}
    return arguments | ({"action": "extend", "nargs": "+"} if declared.depth else {})


def build_parser() -> Parser:
    parser = Parser(
        "fairconn",
        "From preprocessed fMRI to connectomes (participant), and from connectomes to predictions of behaviour and a "
        "test of their fairness (group).",
        "fairconn INPUT OUTPUT {participant,group} [options]",
    )
    parser.add_argument("input_dir", metavar="INPUT", type=Path, help="The derivatives; never written to.")
    parser.add_argument("output_dir", metavar="OUTPUT", type=Path, help="The folder for the results.")
    parser.add_argument("level", metavar="{participant,group}", help="The analysis level.")
    parser.add_argument(
        "--config",
        "--config-file",
        metavar="STUDY.toml",
        type=Path,
        help="A study file with any of these settings. Flags win over it.",
    )
    parser.add_argument(
        "--notrack",
        "--skip-bids-validation",
        "--skip_bids_validation",
        action="store_true",
        help="Accepted and without effect: fairconn neither tracks nor validates.",
    )
    for settings in GROUPS:
        parser.add_settings(settings, f"{settings.title} ({', '.join(levels_of(settings))})")
    return parser
