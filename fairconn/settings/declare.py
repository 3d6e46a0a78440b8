"""How a setting is declared. Flags, study-file keys, the descriptor and the reference come from this.

To add a setting, add a field to one of the `Settings` classes, and run ``make generated``::

    folds: int = setting(10, "The number of folds.", "N", low=2)

The field's annotation gives its type: ``T`` or ``T | None`` for one value, ``tuple[T, ...]`` for a list, and
``tuple[tuple[T, ...], ...]`` for a flag that may be repeated. ``T`` is `bool`, `int`, `float`, `str` or `Path`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from enum import Enum, auto
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, Self, get_args, get_origin

from fairconn.errors import UsageError, suggest

_DECLARATIONS: dict[type, tuple[Declaration, ...]] = {}


class Arity(Enum):
    """How many values a setting takes."""

    ONE = auto()  # --folds 10
    LIST = auto()  # --targets age iq
    REPEATED = auto()  # --compare sex F M --compare site 1 2


@dataclass(frozen=True)
class Declaration:
    """One setting.

    Attributes
    ----------
    name : str
        The field's name, which is also the Python keyword and the study-file key.
    kind : type
        The type of each value.
    arity : Arity
        How many values there are.
    default, help, metavar, choices, aliases, low, high
        As given to `setting`.
    """

    name: str
    kind: type
    arity: Arity
    default: Any
    help: str
    metavar: str | tuple[str, ...] | None
    choices: Sequence[str]
    aliases: Sequence[str]
    low: float | None
    high: float | None

    @property
    def flag(self) -> str:
        """The setting's name on the command line."""
        return "--" + self.name.replace("_", "-")

    @property
    def value_names(self) -> tuple[str, ...]:
        """The words that stand for its values in the help: several for a repeated flag, and otherwise one."""
        if isinstance(self.metavar, tuple):
            return self.metavar
        return (self.metavar or "NAME",)

    def convert(self, value: Any) -> Any:
        """Check a value and give it the declared type, whether it was typed, read from TOML or passed from Python.

        Lists become tuples, and a single value stands for a list of one.

        Raises
        ------
        UsageError
            If the value has another type, is not among the choices, or lies outside the limits.
        """
        if value is None and self.default is None:
            return None
        if self.arity is Arity.ONE:
            return self._convert_one(value)
        if self.arity is Arity.LIST:
            return self._convert_list(value)
        return tuple(self._convert_occurrence(occurrence) for occurrence in _as_list(value))

    def _convert_occurrence(self, value: Any) -> tuple[Any, ...]:
        """Convert the values of one use of a repeated flag."""
        if len(_as_list(value)) != len(self.value_names):
            raise UsageError(f"Each {self.flag} takes {' '.join(self.value_names)}; found {value!r}.")
        return self._convert_list(value)

    def _convert_list(self, value: Any) -> tuple[Any, ...]:
        return tuple(self._convert_one(item) for item in _as_list(value))

    def _convert_one(self, value: Any) -> Any:
        if self.kind is bool:
            if not isinstance(value, bool):
                raise UsageError(f"{self.flag} is true or false, without quotes; found {value!r}.")
            return value
        if value is None or isinstance(value, bool | list | tuple | dict):
            raise UsageError(f"{self.flag} takes one value; found {value!r}.")
        # Going through text treats all sources alike, so that 2.5 is no more a whole number than "2.5" is.
        text = str(value).strip()
        if self.kind is Path:
            return Path(text).expanduser().absolute()
        if self.kind in (int, float):
            return self._convert_number(text)
        if self.choices:
            return self._convert_choice(text)
        return text

    def _convert_number(self, text: str) -> float:
        try:
            number = self.kind(text)
        except ValueError:
            wanted = "a whole number" if self.kind is int else "a number with a decimal point"
            raise UsageError(f"{self.flag} takes {wanted}; found {text!r}.") from None
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        if not (math.isfinite(number) and low <= number <= high):
            raise UsageError(f"{self.flag} must lie between {low} and {high}; found {text}.")
        return number

    def _convert_choice(self, text: str) -> str:
        for choice in self.choices:
            if choice.casefold() == text.casefold():
                return choice
        raise UsageError(f"{self.flag} has no choice {text!r}. {suggest(text, self.choices)}")


def setting[T](
    default: T,
    help: str,
    metavar: str | tuple[str, ...] | None = None,
    *,
    choices: Sequence[str] = (),
    aliases: Sequence[str] = (),
    low: float | None = 0,
    high: float | None = None,
) -> T:
    """Declare a field of a `Settings` class.

    Parameters
    ----------
    default : object
        The value where the user gives none.
    help : str
        What the setting means, in whole sentences. Its choices and default are added to the help by themselves.
    metavar : str or tuple of str, optional
        The word that stands for a value in the help. A repeated flag has one for each of its values.
    choices : sequence of str
        The texts that are allowed, in any case. By default, any text is.
    aliases : sequence of str
        Other flags for it, such as other tools use.
    low, high : float, optional
        The limits of a number, both allowed. A number may not be negative unless `low` says so.
    """
    metadata = {"help": help, "metavar": metavar, "choices": choices, "aliases": aliases, "low": low, "high": high}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """A frozen group of settings, converted and checked when it is made.

    Each field is declared with `setting`, whose help text documents it.

    Attributes
    ----------
    title : str
        The heading of the group in ``--help`` and in the reference page.
    """

    title: ClassVar[str]

    def __post_init__(self) -> None:
        """Convert each value, and then check them together."""
        for declared in declarations(type(self)):
            converted = declared.convert(getattr(self, declared.name))
            object.__setattr__(self, declared.name, converted)  # the way to set a field of a frozen dataclass
        self.check()

    def check(self) -> None:
        """Refuse values that contradict each other."""

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Take this group's keys out of all that the user gave. The others keep their defaults."""
        names = [declared.name for declared in declarations(cls)]
        return cls(**{name: values[name] for name in names if name in values})

    def record(self) -> dict[str, Any]:
        """Give the values as JSON holds them, for sidecars."""
        return {declared.name: _as_json(getattr(self, declared.name)) for declared in declarations(type(self))}


def declarations(group: type[Settings]) -> tuple[Declaration, ...]:
    """List the settings of a `Settings` class, in the order of its fields."""
    if group not in _DECLARATIONS:
        _DECLARATIONS[group] = tuple(_declaration_of(declared) for declared in fields(group))
    return _DECLARATIONS[group]


def _declaration_of(declared: Field[Any]) -> Declaration:
    """Read a setting's type and arity from its field's annotation."""
    kind: Any = declared.type
    arity = Arity.ONE
    if isinstance(kind, UnionType):  # T | None
        kind = get_args(kind)[0]
    if get_origin(kind) is tuple:
        kind = get_args(kind)[0]
        arity = Arity.LIST
    if get_origin(kind) is tuple:  # a tuple of tuples
        kind = get_args(kind)[0]
        arity = Arity.REPEATED
    return Declaration(declared.name, kind, arity, declared.default, **declared.metadata)


def _as_list(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _as_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return value
