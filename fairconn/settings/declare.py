"""How a setting is declared. Flags, study-file keys, the descriptor and the reference come from this."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, Self, TypeVar, get_args, get_origin

from fairconn.errors import UsageError, suggest

T = TypeVar("T")
_DECLARED: dict[type, tuple["Declaration", ...]] = {}


@dataclass(frozen=True)
class Declaration:
    """One setting. `depth` is 0 for a value, 1 for a list, and 2 for a repeatable flag's lists."""

    name: str
    kind: type
    depth: int
    default: Any
    help: str
    metavar: str | tuple[str, ...] | None
    choices: Sequence[str]
    aliases: Sequence[str]
    low: float | None
    high: float | None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def convert(self, value: Any, depth: int | None = None) -> Any:
        """The value in the declared type, whether it was typed, read from TOML or passed from Python."""
        depth = self.depth if depth is None else depth
        if value is None and self.default is None:
            return None
        if depth == 0:
            return self._convert_one(value)
        values = value if isinstance(value, list | tuple) else [value]
        if self.depth == 2 and depth == 1 and len(values) != len(self.metavar or ()):
            raise UsageError(f"Each {self.flag} takes {' '.join(self.metavar or ())}; found {value!r}.")
        return tuple(self.convert(item, depth - 1) for item in values)

    def _convert_one(self, value: Any) -> Any:
        if self.kind is bool:
            if not isinstance(value, bool):
                raise UsageError(f"{self.flag} is true or false, without quotes; found {value!r}.")
            return value
        if value is None or isinstance(value, bool | list | tuple | dict):
            raise UsageError(f"{self.flag} takes one value; found {value!r}.")
        text = str(value).strip()
        if self.kind is Path:
            return Path(text).expanduser().absolute()
        if self.kind in (int, float):
            return self._convert_number(text)
        if not self.choices:
            return text
        for choice in self.choices:
            if choice.casefold() == text.casefold():
                return choice
        raise UsageError(f"{self.flag} has no choice {text!r}. {suggest(text, self.choices)}")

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


def setting(
    default: T,
    help: str,
    metavar: str | tuple[str, ...] | None = None,
    *,
    choices: Sequence[str] = (),
    aliases: Sequence[str] = (),
    low: float | None = 0,
    high: float | None = None,
) -> T:
    """Declare a field of a `Settings` class. A number may not be negative unless `low` says so."""
    details = {"help": help, "metavar": metavar, "choices": choices, "aliases": aliases}
    return field(default=default, metadata=details | {"low": low, "high": high})


def declarations(group: type["Settings"]) -> tuple[Declaration, ...]:
    if group not in _DECLARED:
        _DECLARED[group] = tuple(_declare(group))
    return _DECLARED[group]


def _declare(group: type["Settings"]) -> Iterator[Declaration]:
    for declared in fields(group):
        kind: Any = declared.type
        depth = 0
        if isinstance(kind, UnionType):
            kind = get_args(kind)[0]
        while get_origin(kind) is tuple:
            kind, depth = get_args(kind)[0], depth + 1
        yield Declaration(declared.name, kind, depth, declared.default, **declared.metadata)


@dataclass(frozen=True)
class Settings:
    """A frozen group of settings, converted and checked when it is made. Its `title` heads its help."""

    title: ClassVar[str]

    def __post_init__(self) -> None:
        for declared in declarations(type(self)):
            object.__setattr__(self, declared.name, declared.convert(getattr(self, declared.name)))
        self.check()

    def check(self) -> None:
        """Refuse values that contradict each other."""

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Take this group's keys out of all that the user gave."""
        return cls(**{d.name: values[d.name] for d in declarations(cls) if d.name in values})

    def record(self) -> dict[str, Any]:
        """The values as JSON holds them, for sidecars."""
        return {d.name: _plain(getattr(self, d.name)) for d in declarations(type(self))}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value
