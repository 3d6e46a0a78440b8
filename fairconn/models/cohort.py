"""The people of a study, by ID, and the role of each column.

The command reads files into a `Cohort`, and the Python API builds one from its arguments. From there on they run the
same code, so every default that follows from the roles is here.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fairconn.models import columns
from fairconn.models.confounds import codes_of, is_categorical
from fairconn.models.spelling import natural_order, participant_key, session_key
from fairconn.models.tasks import QUANTITY, Task
from fairconn.settings.group import Audit, Variables

ID_LEVELS = ["participant_id", "session"]


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """The people of a study, and the role of each column. `fairconn.models.intake.make_cohort` builds one.

    Attributes
    ----------
    everybody : DataFrame
        A row for everybody who was scanned, in the order of their IDs. The index holds the IDs, or has the two levels
        ``participant_id`` and ``session``. A quantity is a float column, and a category a column of texts.
    variables : Variables
        The roles, with each column as `everybody` spells it.
    reasons : Categorical of shape (n_scanned,)
        Why each person is left out; missing for those who take part. The categories are the steps, in order.
    other_confounds : tuple of str
        The further confound terms of a grid's pipelines, which all run on the same people.
    level_labels : mapping
        For each column with described levels, the label of each code.
    quality : DataFrame
        What is known of everybody's preprocessing, such as their motion, row by row as in `everybody`.
    notes : tuple of str
        What the user should know about these people.
    unasked : tuple of str
        The columns that have a role because of their names: the families, and the last of the confounds.
    """

    everybody: pd.DataFrame
    variables: Variables
    reasons: pd.Categorical
    other_confounds: tuple[str, ...] = ()
    level_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    quality: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()
    unasked: tuple[str, ...] = ()

    def __repr__(self) -> str:
        """Name the number of people and the roles that are given."""
        roles = [f"{role}={names!r}" for role, names in self.variables.record().items() if names]
        return f"Cohort({', '.join([f'{len(self)} of {len(self.everybody)} people', *roles])})"

    def __len__(self) -> int:
        """Count the people who take part."""
        return int(self.included.sum())

    @property
    def task(self) -> Task:
        """What kind of thing the targets are."""
        return QUANTITY

    @cached_property
    def included(self) -> np.ndarray:
        """Whether each of `everybody` takes part."""
        return self.reasons.isna()

    @cached_property
    def people(self) -> pd.DataFrame:
        """The rows of those who take part. Every array of a study runs over these."""
        return self.everybody[self.included]

    @property
    def target_names(self) -> list[str]:
        """The targets' columns."""
        return list(self.variables.targets)

    @cached_property
    def targets(self) -> np.ndarray:
        """The (n_people, n_targets) values, with NaN for missing."""
        return self.people[self.target_names].to_numpy(float)

    @cached_property
    def confounds(self) -> pd.DataFrame:
        """The columns that any confound term uses."""
        terms = [*self.variables.confounds, *self.other_confounds]
        return self.people[columns.term_columns(terms, self.people.columns)]

    @property
    def unasked_confounds(self) -> list[str]:
        """The sites that are confounds because of their names, in every pipeline."""
        return [name for name in self.unasked if name in self.variables.confounds]

    @property
    def adjusted_terms(self) -> list[str]:
        """What a test of fixed predictions adjusts for: the confounds, and the site that `sites` names."""
        return list(dict.fromkeys(filter(None, [*self.variables.confounds, self.variables.sites])))

    @property
    def constant_confounds(self) -> list[str]:
        """The confound terms whose columns have one value for everybody, so that they take nothing out."""
        is_constant = self.confounds.nunique() == 1
        terms = self.variables.confounds
        return [term for term in terms if is_constant[columns.term_columns([term], self.people.columns)].all()]

    @cached_property
    def visits(self) -> pd.MultiIndex:
        """Each row's ID and session in their one spelling, by which other data are joined to it."""
        return visit_keys(participants_of(self.people.index), sessions_of(self.people.index))

    @cached_property
    def persons(self) -> np.ndarray:
        """A code for each row, which one person's sessions share."""
        return pd.factorize(self.visits.get_level_values("participant_id"))[0]

    @cached_property
    def families(self) -> np.ndarray:
        """A code for each row, which relatives share. Somebody without a family counts as unrelated."""
        alone = len(self) + np.arange(len(self))
        if self.variables.families is None:
            return alone
        codes = pd.factorize(self.people[self.variables.families])[0]
        return np.where(codes < 0, alone, codes)

    @cached_property
    def sites(self) -> np.ndarray | None:
        """A code for each row's site, where whole sites are held out."""
        if self.variables.sites is None:
            return None
        return codes_of(self.people[[self.variables.sites]])

    @property
    def folds(self) -> list[np.ndarray]:
        """The user's own folds: for each repeat, a code for each row."""
        return [pd.factorize(self.people[name], sort=True)[0] for name in self.variables.fold_columns]

    @cached_property
    def site_column(self) -> str | None:
        """The column that counts as the site, if any does.

        It is the held-out one; or else a confound that is named like a site; or else the categorical confound with
        the most levels, if it has over two.
        """
        if self.variables.sites:
            return self.variables.sites
        n_levels = self.confounds.nunique()
        named = [name for name in self.confounds if columns.is_named_like_a_site(name) and n_levels[name] > 1]
        categories = [name for name, column in self.confounds.items() if is_categorical(column)]
        # Two sites may be coded as numbers.
        candidates = [name for name in named if name in categories or n_levels[name] == 2]
        candidates = candidates or [name for name in categories if n_levels[name] > 2]
        return max(reversed(candidates), key=n_levels.__getitem__, default=None)

    @property
    def held_out_sites(self) -> np.ndarray | None:
        """A code for each row's site, where `sites` or some of the user's own folds hold out whole sites."""
        if self.sites is not None or self.site_column is None:
            return self.sites
        sites = codes_of(self.people[[self.site_column]])
        keeps_sites_whole = [pd.Series(folds).groupby(sites).nunique().max() == 1 for folds in self.folds]
        return sites if any(keeps_sites_whole) else None

    @cached_property
    def shuffle_columns(self) -> list[str]:
        """The columns within which permutations stay: the sites, and those that the user names."""
        names = [self.site_column, *self.unasked_confounds, *self.variables.permutation_blocks]
        return list(dict.fromkeys(filter(None, names)))

    @cached_property
    def shuffle_kinds(self) -> np.ndarray:
        """A code for each row. A permutation exchanges only rows that share it, and so their session too."""
        sessions = self.visits.get_level_values("session")
        table = self.people[self.shuffle_columns].reset_index(drop=True)
        return codes_of(pd.concat([table, pd.Series(sessions)], axis=1))

    @property
    def steps(self) -> list[tuple[str, int]]:
        """How many people were scanned, and how many were left out for each reason."""
        steps = [("were scanned", len(self.everybody))]
        for reason, count in self.reasons.value_counts().items():
            if count:
                steps.append((reason, int(count)))
        return steps

    @cached_property
    def everybodys_ids(self) -> pd.DataFrame:
        """The ID columns of a table: ``participant_id``, and ``session`` too where somebody has several."""
        participants = participants_of(self.everybody.index)
        table = pd.DataFrame({"participant_id": participants})
        n_persons = len({participant_key(str(label)) for label in participants})
        if n_persons < len(table) and self.everybody.index.names == ID_LEVELS:
            table["session"] = [label or "none" for label in sessions_of(self.everybody.index)]
        return table

    @cached_property
    def ids(self) -> pd.DataFrame:
        """The ID columns of those who take part."""
        return self.everybodys_ids[self.included].reset_index(drop=True)

    def roster(self) -> pd.DataFrame:
        """Tabulate everybody who was scanned, whether they take part, and why not."""
        return self.everybodys_ids.assign(included=self.included, reason=pd.Series(self.reasons).astype("str"))

    def matching_columns(self, audit: Audit) -> list[str]:
        """List what an audit matches on beside the target: by default the confounds, and always the held-out site.

        A site that the user did not name is only adjusted for, since matching on it too would cost many pairs.
        """
        named = [term for term in self.variables.confounds if term not in self.unasked]
        names = columns.term_columns(audit.match_on or named, self.everybody.columns)
        if self.variables.sites and self.variables.sites not in names:
            names.append(self.variables.sites)
        return names

    def without(self, people: np.ndarray, reason: str) -> Self:
        """Leave out some of those who take part, given as a mask over them."""
        reasons = self.reasons.add_categories(reason)
        reasons[np.flatnonzero(self.included)[people]] = reason
        return replace(self, reasons=reasons)

    def name_predictions(self, rows: pd.DataFrame, *, with_raw: bool) -> pd.DataFrame:
        """Replace each `person` and `target` of some predictions, which are positions, by their names.

        `with_raw` adds both values in the target's own units, by giving back what the confounds predict.
        """
        person = rows["person"].to_numpy()
        target = rows["target"].to_numpy()
        # Categories, since a large study has millions of rows.
        table = {name: pd.Categorical(values).take(person) for name, values in self.ids.items()}
        table["target"] = pd.Categorical.from_codes(target, self.target_names)
        for name in ("repeat", "fold", "observed", "predicted"):
            table[name] = rows[name].to_numpy()
        if with_raw:
            table["observed_raw"] = self.targets[person, target]
            table["predicted_raw"] = table["predicted"] + (table["observed_raw"] - table["observed"])
        return pd.DataFrame(table, copy=False)

    def with_columns(self, table: pd.DataFrame) -> Self:
        """Add or replace columns. `table` holds quantities and categories, and is indexed by the cohort's IDs."""
        everybody = self.everybody.copy()
        for name, column in table.items():
            everybody[name] = column.reindex(everybody.index)
        return replace(self, everybody=everybody)

    def with_roles(self, **roles: Any) -> Self:
        """Give some of the roles in `Variables` to other columns. Nobody is dropped."""
        return replace(self, variables=replace(self.variables, **roles))


def participants_of(index: pd.Index) -> pd.Index:
    """Give the ID of each row of a table of people."""
    if index.names == ID_LEVELS:
        return index.get_level_values("participant_id")
    return index


def sessions_of(index: pd.Index) -> list[str]:
    """Give the session of each row, which is empty where the index has none."""
    if index.names == ID_LEVELS:
        return [str(label) for label in index.get_level_values("session")]
    return [""] * len(index)


def visit_keys(participants: Iterable[object], sessions: Iterable[object]) -> pd.MultiIndex:
    """Write each of some IDs and sessions in its one spelling."""
    return pd.MultiIndex.from_arrays(
        [_keys(participants, participant_key), _keys(sessions, session_key)], names=ID_LEVELS
    )


def _keys(labels: Iterable[object], spell: Callable[[str], str]) -> np.ndarray:
    """Spell each different label once, since a table of predictions repeats them many times."""
    positions, distinct = pd.factorize(pd.Series(labels), use_na_sentinel=False)
    return np.array([spell(str(label)) for label in distinct], object)[positions]


def order_by_id(index: pd.Index) -> list[int]:
    """Give the rows in the order of their IDs, so that no result depends on the order of a table."""
    visits = visit_keys(participants_of(index), sessions_of(index))
    keys = [(natural_order(participant), session) for participant, session in visits]
    return sorted(range(len(index)), key=keys.__getitem__)
