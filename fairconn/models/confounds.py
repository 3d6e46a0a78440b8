"""Confounds as a matrix: columns, powers such as `age^2`, and products such as `sex:age`."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fairconn.errors import InputError, UsageError, suggest
from fairconn.models.spelling import find_level

_POWER = re.compile(r"(?P<column>.*)\^(?P<power>[2-9])", re.DOTALL)


class Factor(NamedTuple):
    """A column raised to a power."""

    column: str
    power: int


# The product of some factors.
Term = Sequence[Factor]


def parse_term(term: str, is_column: Callable[[str], bool]) -> Term:
    """Return the factors of a term such as `sex:age^2`.

    A column's own name wins over any reading as a formula. `is_column` says whether a text is such a name.
    """
    if is_column(term):
        return [Factor(term, 1)]
    factors = []
    for text in term.split(":"):
        raised = _POWER.fullmatch(text.strip())
        if raised:
            factors.append(Factor(raised["column"].strip(), int(raised["power"])))
        else:
            factors.append(Factor(text.strip(), 1))
    return factors


def _columns_of(terms: Sequence[Term]) -> list[str]:
    names = []
    for term in terms:
        for column, _ in term:
            if column not in names:
                names.append(column)
    return names


def is_categorical(column: pd.Series) -> bool:
    """Tell whether a column holds levels: anything but numbers, so also text and booleans."""
    return not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column)


def codes_of(table: pd.DataFrame) -> np.ndarray:
    """Return an integer for each row, which is equal for the rows that agree in every column."""
    if table.columns.empty:
        return np.zeros(len(table), int)
    column_codes = []
    for _, column in table.items():
        codes, _ = pd.factorize(column)
        column_codes.append(codes)
    _, row_codes = np.unique(np.column_stack(column_codes), axis=0, return_inverse=True)
    return row_codes.ravel()


@dataclass(frozen=True)
class ConfoundCoding:
    """How a cohort's confounds were turned into numbers, so that new people's can be too.

    Attributes
    ----------
    terms : sequence of Term
    levels : dict from str to list of str
        The levels of each categorical column.
    centre, spread : list of float
        The cohort's mean and standard deviation of each column of the matrix, after the constant.
    """

    terms: Sequence[Term]
    levels: dict[str, list[str]]
    centre: list[float]
    spread: list[float]

    @classmethod
    def learn(cls, table: pd.DataFrame, terms: Sequence[str]) -> Self:
        """Learn the coding of some terms, such as ``["age", "sex", "sex:age^2"]``, from a cohort's table."""
        parsed = [parse_term(term, table.columns.__contains__) for term in terms]
        columns = _columns_of(parsed)
        _require_complete(table, columns)
        levels = {name: sorted(set(table[name].astype(str))) for name in columns if is_categorical(table[name])}
        _refuse_powers_of_categories(parsed, levels)

        values = _expand(table, parsed, levels)
        varies = np.ptp(values, axis=0) != 0
        spread = np.where(varies, values.std(axis=0), 1)
        return cls(parsed, levels, values.mean(axis=0).tolist(), spread.tolist())

    @property
    def columns(self) -> list[str]:
        """The columns that a table needs."""
        return _columns_of(self.terms)

    def matrix(self, table: pd.DataFrame) -> np.ndarray:
        """Return a constant and then the standardised terms, of shape (n_people, 1 + n_terms).

        Every level of a category has a column, so none is a baseline.
        """
        _require_complete(table, self.columns)
        standardised = (_expand(table, self.terms, self.levels) - self.centre) / self.spread
        return np.column_stack([np.ones(len(table)), standardised])


def _expand(table: pd.DataFrame, terms: Sequence[Term], levels: dict[str, list[str]]) -> np.ndarray:
    """Return the terms' values side by side. A product has a column for each combination of its factors' columns."""
    n_people = len(table)
    blocks = [np.empty((n_people, 0))]
    for term in terms:
        product = np.ones((n_people, 1))
        for column, power in term:
            if column in levels:
                values = _indicators(table[column], levels[column])
            else:
                values = table[column].to_numpy(float)[:, None] ** power
            product = (product[:, :, None] * values[:, None]).reshape(n_people, product.shape[1] * values.shape[1])
        blocks.append(product)
    return np.column_stack(blocks)


def _indicators(column: pd.Series, levels: Sequence[str]) -> np.ndarray:
    """Return a column of 0 and 1 for each level. A value may be another spelling of its level, as 2.0 is of 2."""
    texts = column.astype(str)
    respelt = {text: find_level(text, levels, {}) for text in set(texts) - set(levels)}
    spelt = np.array([respelt.get(text, text) for text in texts], object)
    return (spelt[:, None] == np.array(levels, object)).astype(float)


def _require_complete(table: pd.DataFrame, columns: Sequence[str]) -> None:
    """Refuse a table that lacks one of the columns, or any value in them."""
    for name in columns:
        if name not in table:
            raise InputError(f"The confounds have no column {name!r}. {suggest(name, map(str, table.columns))}")
        n_missing = int(table[name].isna().sum())
        if n_missing:
            raise InputError(f"The confound {name!r} is missing for {n_missing} people. Drop them, or fill it in.")


def _refuse_powers_of_categories(terms: Sequence[Term], categories: Collection[str]) -> None:
    for term in terms:
        for column, power in term:
            if power > 1 and column in categories:
                raise UsageError(f"{column}^{power} is a power of a category. Use {column} itself.")
