"""The command line, built from the declared settings."""

import argparse
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn

from fairconn import __version__
from fairconn.errors import UsageError, suggest
from fairconn.settings.declare import Arity, Declaration, Settings, declarations
from fairconn.settings.levels import GROUPS, levels_of


class Parser(argparse.ArgumentParser):
    """A parser that returns only what was typed, and raises `UsageError` instead of exiting.

    The settings' defaults stay out of its result, so that they cannot override a study file or a preset.

    Parameters
    ----------
    prog : str
        The command's name.
    description : str
        The text at the top of its help.
    usage : str, optional
        The usage line. By default, it lists every argument.

    Attributes
    ----------
    flags : list of str
        Every flag that it knows.
    """

    def __init__(self, prog: str, description: str, usage: str | None = None) -> None:
        self.flags: list[str] = []  # before argparse adds --help
        super().__init__(prog, usage, description, allow_abbrev=False, argument_default=argparse.SUPPRESS)
        self.add_argument("--version", action="version", version=f"fairconn {__version__}")

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        """Add an argument as argparse does, and note its flags."""
        action = super().add_argument(*names, **options)
        self.flags.extend(action.option_strings)
        return action

    def add_settings(self, settings: type[Settings], title: str, without: Collection[str] = ()) -> None:
        """Add a flag for each setting of a group, but for those named in `without`, under a heading of the help."""
        section = self.add_argument_group(title)
        for declared in declarations(settings):
            if declared.name in without:
                continue
            action = section.add_argument(declared.flag, *declared.aliases, **_argparse_options(declared))
            self.flags.extend(action.option_strings)

    def error(self, message: str) -> NoReturn:
        """Raise the mistake that argparse found."""
        raise UsageError(f"{message}. See `{self.prog} --help`.")

    def values(self, argv: list[str] | None) -> dict[str, Any]:
        """Parse a command line, by default this process's, into the values that were typed, by name.

        The settings' values are still text; their declarations convert them.
        """
        words = sys.argv[1:] if argv is None else argv
        typed, unknown = self.parse_known_args([self._with_hyphens(word) for word in words])
        if unknown:
            hint = suggest(unknown[0], self.flags) if unknown[0].startswith("-") else ""
            raise UsageError(f"Unknown argument {unknown[0]!r}. {hint}")
        return vars(typed)

    def _with_hyphens(self, word: str) -> str:
        """Respell a flag that has underscores, as in many labs' scripts. Any other word stays as it is."""
        name, equals_sign, value = word.partition("=")
        flag = name.replace("_", "-")
        if name.startswith("--") and flag in self.flags:
            return flag + equals_sign + value
        return word


def build_parser() -> Parser:
    """Build the parser of the `fairconn` command."""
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
        "--skip-bids-validator",
        action="store_true",
        help="Accepted and without effect: fairconn neither tracks nor validates.",
    )
    parser.add_argument(
        "--omp-nthreads",
        metavar="N",
        type=int,
        help="Accepted and without effect: each of the --nprocs processes uses one thread.",
    )
    for settings in GROUPS:
        parser.add_settings(settings, heading(settings))
    return parser


def heading(settings: type[Settings]) -> str:
    """Write a group's title with the analysis levels that use it."""
    return f"{settings.title} ({', '.join(levels_of(settings))})"


def help_text(declared: Declaration) -> str:
    """Write a setting's help, with its choices and its default."""
    sentences = [declared.help]
    if declared.choices:
        sentences.append(f"Choices: {', '.join(declared.choices)}.")
    default = _default_as_typed(declared)
    if default:
        sentences.append(f"Default: {default}.")
    return " ".join(sentences)


def _default_as_typed(declared: Declaration) -> str:
    """Write the default as a user would. It is empty where the setting is unset or off."""
    if declared.default is None or declared.default is False:
        return ""
    if declared.default is True:
        return "true"
    if declared.arity is Arity.ONE:
        return str(declared.default)
    return " ".join(str(value) for value in declared.default)


def _argparse_options(declared: Declaration) -> dict[str, Any]:
    # argparse would take a percent sign for a placeholder.
    options: dict[str, Any] = {"dest": declared.name, "help": help_text(declared).replace("%", "%%")}
    if declared.kind is bool:
        # A switch that is on by default also gets a flag that starts with --no-.
        options["action"] = argparse.BooleanOptionalAction if declared.default else "store_true"
    elif declared.arity is Arity.REPEATED:
        options.update(action="append", nargs=len(declared.value_names), metavar=declared.value_names)
    elif declared.arity is Arity.LIST:
        options.update(action="extend", nargs="+", metavar=declared.value_names[0])
    else:
        options["metavar"] = declared.value_names[0]
    return options
