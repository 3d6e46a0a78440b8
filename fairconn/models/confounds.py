"""Confounds as a matrix: columns, powers such as `age^2`, and products such as `sex:age`."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from fairconn.errors import InputError, UsageError, suggest

Term = Sequence[tuple[str, int]]


def parse_term(term: str, is_column: Callable[[str], bool]) -> Term:
    """A term's columns and their powers. A column's own name wins over any reading as a formula."""
    if is_column(term):
        return [(term, 1)]
    factors = [re.fullmatch(r"(.*?)(?:\^([2-9]))?", factor.strip(), re.DOTALL) for factor in term.split(":")]
    return [(factor[1].strip(), int(factor[2] or 1)) for factor in factors if factor]


def columns_in(terms: Sequence[str], columns: Collection[str]) -> list[str]:
    return list(dict.fromkeys(name for term in terms for name, _ in parse_term(term, columns.__contains__)))


def is_categorical(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column)


def codes_of(table: pd.DataFrame) -> np.ndarray:
    """One integer for each combination of the columns' values."""
    if table.columns.empty:
        return np.zeros(len(table), int)
    codes = np.column_stack([pd.factorize(table.iloc[:, i])[0] for i in range(table.shape[1])])
    return np.unique(codes, axis=0, return_inverse=True)[1].ravel()


@dataclass(frozen=True)
class ConfoundCoding:
    """How a cohort's confounds were turned into numbers, so that new people's can be too."""

    terms: Sequence[Term]
    levels: dict[str, list[str]]
    centre: list[float]
    spread: list[float]

    @classmethod
    def learn(cls, table: pd.DataFrame, terms: Sequence[str]) -> "ConfoundCoding":
        parsed = [parse_term(term, table.columns.__contains__) for term in terms]
        names = [name for term in parsed for name, _ in term]
        _require(table, names)
        levels = {name: sorted(set(table[name].astype(str))) for name in names if is_categorical(table[name])}
        for name, power in (factor for term in parsed for factor in term):
            if power > 1 and name in levels:
                raise UsageError(f"{name}^{power} is a power of a category. Use {name} itself.")
        raw = cls(parsed, levels, [], [])._raw(table)
        return cls(
            parsed,
            levels,
            raw.mean(axis=0).tolist(),
            np.where(np.ptp(raw, axis=0), raw.std(axis=0), 1).tolist(),
        )

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name, _ in term))

    def matrix(self, table: pd.DataFrame) -> np.ndarray:
        """(people, 1 + k): a constant, then standardised columns. Every level has one, so none is a baseline."""
        _require(table, self.columns)
        return np.column_stack([np.ones(len(table)), (self._raw(table) - self.centre) / self.spread])

    def _raw(self, table: pd.DataFrame) -> np.ndarray:
        def factor(name: str, power: int) -> np.ndarray:
            if name in self.levels:
                return (table[name].astype(str).to_numpy()[:, None] == np.array(self.levels[name], object)).astype(
                    float
                )
            return table[name].to_numpy(float)[:, None] ** power

        def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            return (left[:, :, None] * right[:, None]).reshape(len(table), -1)

        terms = [reduce(product, (factor(*part) for part in term)) for term in self.terms]
        return np.column_stack([np.empty((len(table), 0)), *terms])


def _require(table: pd.DataFrame, names: Sequence[str]) -> None:
    for name in names:
        if name not in table:
            raise InputError(f"The confounds have no column {name!r}. {suggest(name, map(str, table.columns))}")
        if gaps := int(table[name].isna().sum()):
            raise InputError(f"The confound {name!r} is missing for {gaps} people. Drop them, or fill it in.")


def as_table(values: Any, n_people: int, what: str, prefix: str) -> pd.DataFrame:
    """A DataFrame, Series, mapping or array from a Python caller, as a table with one row per person."""
    table = pd.DataFrame(index=range(n_people)) if values is None else pd.DataFrame(values).reset_index(drop=True)
    if len(table) != n_people:
        raise InputError(f"{what} has {len(table)} rows for {n_people} people. Give one row per person.")
    return table.rename(columns=lambda name: name if isinstance(name, str) else f"{prefix}{name}")
