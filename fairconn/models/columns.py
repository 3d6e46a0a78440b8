"""A column of the people's table as a quantity or as a category. What could be meant in two ways is refused.

A quantity is a float column with NaN for missing. A category is an object column of texts with None for missing.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from fairconn.errors import InputError, UsageError, listed, suggest
from fairconn.models.confounds import is_categorical, parse_term
from fairconn.models.spelling import category, codes_for, find_level, fold
from fairconn.settings.group import Phenotypes

NO_CLASSES = "fairconn predicts quantities, and not classes. To compare two classes, code them as 0 and 1."

# Values that studies use for "missing": -1 to -9, 96 to 99, 999, 555, 77, 88, -111, -1000 and their like.
_USUAL_CODE = re.compile(r"-[1-9]|-?(9+[6-9]|5{3,}|6{3,}|7{2,}|8{2,})|-1{3,}|-10{3,}")
_NUMERIC_CODE = re.compile(r"-?(\d+\.?\d*|\.\d+)")
_CATEGORY_WORDS = (
    "site|scanner|race|ethnicity|group|dx|diagnosis|cohort|cent(er|re)|batch|category|type|code|id|sex|gender"
)
_CATEGORY_NAME = re.compile(rf"(?<![a-z])({_CATEGORY_WORDS})(?![a-z])")
_MOST_CODES = 40
# A target with more different values than this is a score, unless its name says otherwise.
_MOST_CLASSES = 10
# Whole names, without case or punctuation. So `family_income` and `website` are neither. The last of each is ABCD 6's.
_NUMBERED = "(id|no|nr|num|number|code|label|name)"
_FAMILY_NAME = re.compile(
    rf"(rel)?(family|sibship){_NUMBERED}?|(rel)?(fam|household|pedigree|twinpair){_NUMBERED}|abgstcdesignidfam"
)
_SITE_NAME = re.compile(
    "(scan|scanning|mri|imaging|study|acquisition|collection|recruitment|assessment)?"
    rf"(site|scanner|center|centre){_NUMBERED}?l?|abgdyndesignsite"
)
# Up to this many values at either end are wild if they lie this many ranges of the others beyond them.
_MOST_WILD = 3
_WILD_RANGES = 4
# With fewer different values, their range says too little about the next one.
_LEAST_DISTINCT = 15
# Beside a scale with this many values from 0 up, which reaches this many times as far, -1 or -3 is a code.
_LEAST_SCALE_POINTS = 3
_LOPSIDED = 4
_EVERY_VALUE = "all"


def has_column(name: str, columns: Collection[str]) -> bool:
    """Whether some column has this name, in any letter case."""
    return name in columns or fold(name) in map(fold, columns)


def find_column(name: str, columns: Collection[str]) -> str:
    """Give a column's name as the table spells it."""
    if name in columns:
        return name
    for column in columns:
        if fold(column) == fold(name):
            return column
    raise UsageError(f"There is no column {name!r}. {suggest(name, columns)}")


def is_named_like_a_family(name: str) -> bool:
    """Tell whether a column's name is one of a family's ID."""
    return _FAMILY_NAME.fullmatch(_letters_of(name)) is not None


def is_named_like_a_site(name: str) -> bool:
    """Tell whether a column's name is one of a site or a scanner."""
    return _SITE_NAME.fullmatch(_letters_of(name)) is not None


def _letters_of(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def write_term(term: Sequence[tuple[str, int]]) -> str:
    """Write a confound term's columns and powers as text, such as ``sex:age^2``."""
    return ":".join(name if power == 1 else f"{name}^{power}" for name, power in term)


def spell_term(term: str, columns: Collection[str]) -> str:
    """Write a confound term with its columns as the table spells them."""
    factors = parse_term(term, partial(has_column, columns=columns))
    return write_term([(find_column(name, columns), power) for name, power in factors])


def columns_of_terms(terms: Sequence[str], is_column: Callable[[str], bool]) -> list[str]:
    """List the columns that some confound terms use, as they were typed."""
    return [name for term in terms for name, _ in parse_term(term, is_column)]


def columns_of_groups(compare: Sequence[Sequence[str]], is_column: Callable[[str], bool]) -> list[str]:
    """List the columns that define some comparisons' groups, as they were typed. Colons join an intersection's."""
    names = []
    for grouping, _focal, _reference in compare:
        if is_column(grouping):
            names.append(grouping)
        else:
            names += [name.strip() for name in grouping.split(":")]
    return names


def term_columns(terms: Sequence[str], columns: Collection[str]) -> list[str]:
    """List the columns of a table that some confound terms use, each once."""
    return _find_columns(columns_of_terms(terms, partial(has_column, columns=columns)), columns)


def group_columns(compare: Sequence[Sequence[str]], columns: Collection[str]) -> list[str]:
    """List the columns of a table that define some comparisons' groups, each once."""
    return _find_columns(columns_of_groups(compare, partial(has_column, columns=columns)), columns)


def _find_columns(names: Sequence[str], columns: Collection[str]) -> list[str]:
    return list(dict.fromkeys(find_column(name, columns) for name in names))


def as_quantity(values: np.ndarray, name: str, coding: Phenotypes) -> np.ndarray:
    """Make the declared codes missing, and refuse any other value that looks like such a code."""
    codes = [float(code) for code in codes_for(name, coding.missing_codes) if _NUMERIC_CODE.fullmatch(code)]
    values = np.where(np.isin(values, codes), np.nan, values)
    if np.isinf(values).any():
        raise InputError(f"Column {name!r} holds an infinite value. Make it missing.")
    check_for_codes(values, name, codes_for(name, coding.valid_values))
    return values


def as_category(column: pd.Series, coding: Phenotypes) -> pd.Series:
    """Write each level as text, in one of its spellings, and make the declared codes missing."""
    positions, levels = pd.factorize(column)
    texts = [str(level) for level in levels]
    if not is_categorical(column):
        texts = [category(text) for text in texts]  # 2.0 is the level 2

    spellings: dict[str, str | None] = dict.fromkeys(codes_for(str(column.name), coding.missing_codes))
    for text in sorted(texts):
        spellings.setdefault(category(text), text)
    # A missing value has the position -1, which takes the None at the end.
    spelt = np.array([*(spellings[category(text)] for text in texts), None], object)
    return pd.Series(spelt[positions], column.index, object, column.name)


def as_covariate(column: pd.Series, coding: Phenotypes) -> pd.Series:
    """Read a confound or matching variable: a category if it is text or is declared as one, and else a quantity."""
    name = str(column.name)
    is_continuous = has_column(name, coding.continuous)
    if not is_continuous and (is_categorical(column) or has_column(name, coding.categorical)):
        levels = as_category(column, coding)
        _check_few_levels(levels)
        return levels

    try:
        numbers = column.to_numpy(float, na_value=np.nan)
    except TypeError, ValueError:
        raise InputError(f"Column {name!r} is under --continuous, but holds text. Leave only numbers.") from None
    numbers = as_quantity(numbers, name, coding)
    check_for_wild_values(pd.Series(numbers, column.index, name=name), coding)
    if not is_continuous:
        check_not_category(numbers, name)
    return pd.Series(numbers, column.index, name=name)


def as_learned(column: pd.Series, levels: Sequence[str], labels: Mapping[str, str]) -> pd.Series:
    """Spell a category's levels as a fitted model knows them. A level that it never saw stays as it is.

    Raises
    ------
    InputError
        If the model knows two levels and meets another, which is then most likely another coding.
    """
    texts = as_category(column, Phenotypes())
    spelt = {text: find_level(text, levels, labels) for text in texts.dropna().unique()}
    unseen = set(spelt.values()) - set(levels)
    if unseen and len(levels) <= 2:
        raise InputError(
            f"The saved model knows {column.name!r} as {listed(levels)}; here it has {listed(sorted(unseen))}. "
            "Recode it."
        )
    return pd.Series([spelt.get(text) for text in texts], column.index, object, column.name)


def check_for_codes(values: np.ndarray, name: str, valid: set[str]) -> None:
    """Refuse a value such as -9999 or 999 that lies further from the others than these are spread.

    So too the small negative codes of a column that is otherwise not negative.
    """
    distinct = np.unique(values[~np.isnan(values)])
    is_suspect = distinct % 1 == 0
    is_suspect[is_suspect] = [bool(_USUAL_CODE.fullmatch(f"{value:.0f}")) for value in distinct[is_suspect]]
    if is_suspect.all():
        return
    low = distinct[~is_suspect].min()
    high = distinct[~is_suspect].max()
    # Three-digit codes are so seldom real that a smaller distance is enough.
    reach = np.where(np.abs(distinct) > 500, 0.5, 1) * max(high - low, 2)
    is_far = (distinct < low - reach) | (distinct > high + reach)
    is_far |= _are_negative_codes(distinct[~(is_suspect & is_far)]) & (distinct < 0)

    codes = [f"{value:.0f}" for value in distinct[is_suspect & is_far]]
    codes = [code for code in codes if code not in valid]
    if codes:
        entries = " ".join(f"'{name}={code}'" for code in codes)
        raise InputError(
            f"Column {name!r} has {listed(codes)}, apart from its other values ({low:g} to {high:g}). If that means "
            f"missing, add --missing-codes {entries}. If it is real, add --valid-values {entries}."
        )


def _are_negative_codes(distinct: np.ndarray) -> bool:
    """Tell whether a column's negative values are codes, as UK Biobank's -1 and -3 are, and not the end of its scale.

    They are all small whole numbers. Either they do not run on from 0 one by one, or the scale reaches much further up.
    """
    negative = distinct[distinct < 0]
    others = distinct[distinct >= 0]
    if not len(negative) or len(others) < _LEAST_SCALE_POINTS or not np.isin(negative, range(-9, 0)).all():
        return False
    runs_on = others[0] == 0 and len(negative) == -negative[0]
    is_symmetric = np.isin(-negative, others).all() and others[-1] == -negative[0]
    return not is_symmetric and (not runs_on or others[-1] >= _LOPSIDED * -negative[0])


def check_for_wild_values(column: pd.Series, coding: Phenotypes) -> None:
    """Refuse a value, or a very few, that lie several times further from the others than these are spread.

    One slipped decimal point can hide a real effect, or make a false one. The column is indexed by ID.
    """
    name = str(column.name)
    valid = codes_for(name, coding.valid_values)
    if _EVERY_VALUE in valid:
        return
    declared = [float(code) for code in valid if _NUMERIC_CODE.fullmatch(code)]
    values = column[column.notna() & ~column.isin(declared)]
    is_wild = _is_wild(values.to_numpy())
    if not is_wild.any():
        return

    texts = [np.format_float_positional(value, trim="-") for value in values[is_wild].unique()]
    people = [label[0] if isinstance(label, tuple) else label for label in values.index[is_wild]]
    entries = " ".join(f"'{name}={text}'" for text in texts)
    others = values[~is_wild]
    raise InputError(
        f"Column {name!r} has {listed(texts)} for {listed(people)}, far from all its other values "
        f"({others.min():g} to {others.max():g}). Correct that; or add --missing-codes {entries}; or, if it is real, "
        f"--valid-values {entries}."
    )


def _is_wild(values: np.ndarray) -> np.ndarray:
    """Mark the values that lie far outside the core, which is all but the few lowest and the few highest."""
    ordered = np.sort(values)
    core = ordered[_MOST_WILD:-_MOST_WILD]
    if len(np.unique(core)) < _LEAST_DISTINCT:
        return np.zeros(len(values), bool)

    # The core grows by each value that lies near it, so a long tail joins it step by step.
    low = core[0]
    high = core[-1]
    for lower, higher in zip(ordered[_MOST_WILD - 1 :: -1], ordered[-_MOST_WILD:], strict=True):
        reach = _WILD_RANGES * (high - low)
        if lower >= low - reach:
            low = lower
        if higher <= high + reach:
            high = higher
    reach = _WILD_RANGES * (high - low)
    return (values < low - reach) | (values > high + reach)


def _looks_like_codes(distinct: np.ndarray, name: str, most_unnamed: int) -> bool:
    """Tell whether a column's different values look like codes: by its name, or by counting from 0 or 1."""
    if len(distinct) < 3 or (distinct % 1).any():
        return False
    has_few_gaps = distinct[-1] < min(1.5 * len(distinct) + 1, _MOST_CODES)
    counts_up = distinct[0] in (0, 1) and has_few_gaps and len(distinct) <= most_unnamed
    return counts_up or _CATEGORY_NAME.search(name.casefold()) is not None


def check_not_category(values: np.ndarray, name: str) -> None:
    """Refuse a confound or matching variable whose whole numbers look like codes."""
    distinct = np.unique(values[~np.isnan(values)])
    if _looks_like_codes(distinct, name, _MOST_CODES):
        raise InputError(
            f"Column {name!r} holds {len(distinct)} whole numbers ({listed(map(int, distinct), 5)}) that may be "
            f"category codes. Say which they are: --categorical '{name}' or --continuous '{name}'."
        )


def check_target_is_a_quantity(column: pd.Series, coding: Phenotypes, asks_about_codes: bool) -> None:
    """Refuse a target that is declared a category, or whose few whole numbers look like the codes of classes."""
    name = str(column.name)
    if has_column(name, coding.categorical):
        raise UsageError(f"The target {name!r} is under --categorical. {NO_CLASSES}")
    if not asks_about_codes or has_column(name, coding.continuous):
        return
    distinct = np.unique(column.dropna())
    if len(distinct) <= _MOST_CODES and _looks_like_codes(distinct, name, _MOST_CLASSES):
        raise InputError(
            f"The target {name!r} holds {len(distinct)} whole numbers ({listed(map(int, distinct), 6)}) that may be "
            f"the codes of classes. {NO_CLASSES} If they are a quantity, add --continuous '{name}'."
        )


def _check_few_levels(column: pd.Series) -> None:
    levels = column.dropna().unique()
    if len(levels) > max(len(column) / 3, 5):
        raise InputError(
            f"Column {column.name!r} has {len(levels)} different texts for {len(column)} people, such as "
            f"{levels[0]!r}: too many for a category. If they are quantities, leave only the numbers."
        )
