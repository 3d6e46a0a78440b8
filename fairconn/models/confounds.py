"""Confounds as a matrix: columns and their splines, powers such as `age^2`, and products such as `sex:age`."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fairconn.errors import InputError, UsageError, suggest
from fairconn.models.spelling import find_level
from fairconn.models.splines import count_knots, place_knots, spline_basis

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
    knots : dict from str to list of float
        The knots of each quantity that enters as a spline. Inside a power or a product, it enters as it is.
    """

    terms: Sequence[Term]
    levels: dict[str, list[str]]
    centre: list[float]
    spread: list[float]
    knots: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def learn(
        cls,
        table: pd.DataFrame,
        terms: Sequence[str],
        *,
        splines: bool = False,
        training_sets: Sequence[np.ndarray] = (),
    ) -> Self:
        """Learn the coding of some terms from a cohort's table.

        Parameters
        ----------
        table : DataFrame
        terms : sequence of str
            Such as ``["age", "sex", "sex:age^2"]``.
        splines : bool, default False
            Whether a quantity that is a term by itself becomes a natural cubic spline.
        training_sets : sequence of ndarray of int, optional
            The rows that each fit will train on, where these are no random samples of the cohort.
        """
        parsed = [parse_term(term, table.columns.__contains__) for term in terms]
        columns = _columns_of(parsed)
        _require_complete(table, columns)
        levels = {name: sorted(table[name].astype(str).unique()) for name in columns if is_categorical(table[name])}
        _refuse_powers_of_categories(parsed, levels)
        knots = {}
        if splines:
            quantities = [name for name in columns if name not in levels and [Factor(name, 1)] in parsed]
            knots = _learn_knots(table[quantities], list(training_sets) or [np.arange(len(table))])

        values = np.column_stack([np.empty((len(table), 0)), *_expand(table, parsed, levels, knots)])
        varies = np.ptp(values, axis=0) != 0
        spread = np.where(varies, values.std(axis=0), 1)
        return cls(parsed, levels, values.mean(axis=0).tolist(), spread.tolist(), knots)

    @property
    def columns(self) -> list[str]:
        """The columns that a table needs."""
        return _columns_of(self.terms)

    def matrix(self, table: pd.DataFrame) -> np.ndarray:
        """Return a constant and then the standardised terms, of shape (n_people, 1 + n_terms).

        Every level of a category has a column, so none is a baseline.
        """
        _require_complete(table, self.columns)
        values = np.column_stack([np.ones(len(table)), *_expand(table, self.terms, self.levels, self.knots)])
        values[:, 1:] -= self.centre
        values[:, 1:] /= self.spread
        return values

    def without_last(self, categories: Sequence[str]) -> ConfoundCoding:
        """Drop the last terms, which are these categories. The matrix keeps its first columns as they are."""
        n_columns = len(self.centre) - sum(len(self.levels[name]) for name in categories)
        return ConfoundCoding(
            terms=self.terms[: len(self.terms) - len(categories)],
            levels={name: levels for name, levels in self.levels.items() if name not in categories},
            centre=self.centre[:n_columns],
            spread=self.spread[:n_columns],
            knots=self.knots,
        )


def _learn_knots(quantities: pd.DataFrame, training_sets: list[np.ndarray]) -> dict[str, list[float]]:
    """Place the knots of each column that has enough different values for a curve."""
    curved = {name: column.to_numpy(float) for name, column in quantities.items() if column.nunique() > 2}
    n_knots = count_knots(len(quantities), len(curved))
    knots = {name: place_knots(values, n_knots, training_sets) for name, values in curved.items()}
    return {name: positions for name, positions in knots.items() if positions}


def _expand(
    table: pd.DataFrame, terms: Sequence[Term], levels: dict[str, list[str]], knots: dict[str, list[float]]
) -> list[np.ndarray]:
    """Return each term's columns."""
    blocks = []
    for term in terms:
        column, power = term[0]
        if len(term) == 1 and power == 1 and column in knots:
            blocks.append(spline_basis(table[column].to_numpy(float), knots[column]))
        else:
            blocks.append(_product(table, term, levels))
    return blocks


def _product(table: pd.DataFrame, term: Term, levels: dict[str, list[str]]) -> np.ndarray:
    """Multiply a term's factors. The product has a column for each combination of their columns."""
    n_people = len(table)
    product = np.ones((n_people, 1))
    for column, power in term:
        if column in levels:
            values = _indicators(table[column], levels[column])
        else:
            values = table[column].to_numpy(float)[:, None] ** power
        product = (product[:, :, None] * values[:, None]).reshape(n_people, product.shape[1] * values.shape[1])
    return product


def _indicators(column: pd.Series, levels: Sequence[str]) -> np.ndarray:
    """Return a column of 0 and 1 for each level. A value may be another spelling of its level, as 2.0 is of 2."""
    positions, texts = pd.factorize(column.astype(str).to_numpy())
    known = set(levels)
    spelt = np.array([text if text in known else find_level(text, levels, {}) for text in texts], object)
    return (spelt[:, None] == np.array(levels, object)).astype(float)[positions]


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
