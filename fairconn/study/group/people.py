"""Phenotype tables and the list of who was scanned, read into a `Cohort`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fairconn.errors import InputError, UsageError, listed, suggest
from fairconn.io.connectomes.source import MEASURE_NAMES, QUALITY_MEASURES, Source
from fairconn.io.phenotypes import PhenotypeTables, Visit
from fairconn.io.phenotypes.values import NO_NUMBER
from fairconn.models.cohort import ID_LEVELS, Cohort
from fairconn.models.columns import as_learned, as_quantity, columns_of_groups, columns_of_terms, write_term
from fairconn.models.confounds import ConfoundCoding
from fairconn.models.intake import add_group_columns, add_matching_columns, make_cohort
from fairconn.models.prediction.fitted import FittedModel
from fairconn.models.roles import how_to_decline, suggestive_columns, with_shown_roles
from fairconn.models.spelling import natural_order, participant_key, session_key
from fairconn.settings.group import NO_FAMILIES, Analysis, Variables
from fairconn.settings.group_level import GroupSettings

# The first columns of HCP's open table.
_HCP_COLUMNS = ("Subject", "Release", "Acquisition", "Gender")


class Roster:
    """Everybody who was scanned, and who is dropped before their phenotypes are looked at.

    Only the rows of those who are left are parsed, so a fault in another row does not stop a study.

    Parameters
    ----------
    labels : mapping
        Each visit's ID and session, as the data spell them. An ID is spelt as the tables do where they have it.
    tables : PhenotypeTables
        The phenotypes.
    """

    def __init__(self, labels: Mapping[Visit, tuple[str, str]], tables: PhenotypeTables) -> None:
        self.tables = tables
        self.spellings = tables.spellings
        self.visits = sorted(labels, key=lambda visit: (natural_order(visit.participant), visit.session))
        participants = [self.spellings.get(visit.participant, labels[visit][0]) for visit in self.visits]
        sessions = [labels[visit][1] for visit in self.visits]
        self.index = pd.MultiIndex.from_arrays([participants, sessions], names=ID_LEVELS)
        self.left_out: dict[str, np.ndarray] = {}

    def drop(self, reason: str, dropped: Sequence[bool]) -> None:
        """Leave out some of `visits`."""
        self.left_out[reason] = np.array(dropped, bool)

    @property
    def is_left(self) -> np.ndarray:
        """Whether each visit is still a candidate."""
        return ~np.any([np.zeros(len(self.visits), bool), *self.left_out.values()], axis=0)

    @property
    def candidates(self) -> list[Visit]:
        """The visits that are left."""
        return [visit for visit, is_left in zip(self.visits, self.is_left, strict=True) if is_left]

    def table(self, columns: Mapping[str, pd.Series | np.ndarray]) -> pd.DataFrame:
        """Spread columns that run over the candidates over everybody, with the others missing."""
        candidates = pd.DataFrame(columns, range(self.is_left.sum())).set_axis(self.index[self.is_left])
        return candidates.reindex(self.index)


def _roster_of_source(source: Source, tables: PhenotypeTables) -> Roster:
    """Also offer the source's QC measures, such as `mean_fd`, as columns of the tables."""
    tables.offer(source.quality[source.quality.columns.intersection(QUALITY_MEASURES)])
    tables.check_renamed()
    scanned = {*source.files, *source.quality.index}
    return Roster({visit: source.labels[visit] for visit in scanned}, tables)


def _roster_of_predictions(rows: pd.DataFrame, tables: PhenotypeTables) -> Roster:
    tables.check_renamed()
    labels: dict[Visit, tuple[str, str]] = {}
    for participant, session in rows[ID_LEVELS].drop_duplicates().itertuples(index=False):
        labels.setdefault(
            Visit(participant_key(participant), session_key(session)), (participant, session_key(session))
        )
    return Roster(labels, tables)


def _source_quality(source: Source, roster: Roster) -> pd.DataFrame:
    """Give the source's QC table, row by row as in the roster."""
    return source.quality.reindex(pd.Index(roster.visits, tupleize_cols=False)).reset_index(drop=True)


def _measures(quality: pd.DataFrame, excluded: np.ndarray) -> pd.DataFrame:
    measures = quality[[name for name in QUALITY_MEASURES if name in quality]].astype(float)
    if "seconds_kept" in measures:  # other tools leave no record of whom they excluded
        measures["excluded"] = excluded.astype(float)
    return measures


def read_scanned_cohort(source: Source, tables: PhenotypeTables, settings: GroupSettings) -> Cohort:
    """Read everybody whom one source covers, with their motion and groups, for the cohort's QC."""
    roster = _roster_of_source(source, tables)
    quality = _source_quality(source, roster)
    motion_column = settings.analysis.motion_column
    motion = np.full(len(roster.visits), np.nan)
    if tables.has(motion_column) or motion_column != Analysis.motion_column:
        motion = as_quantity(tables.numbers(motion_column, roster.visits), motion_column, tables.settings)

    excluded = np.array([visit not in source.files for visit in roster.visits])
    reasons = quality.reindex(columns=["reason"])["reason"].astype(object).fillna("no connectome")
    for reason in reasons[excluded].unique():
        roster.drop(reason, excluded & (reasons == reason))

    nothing = pd.DataFrame(index=roster.index)
    cohort = make_cohort(nothing, Variables(), tables.settings, left_out=roster.left_out, fits_models=False)
    cohort = _add_groups(cohort, roster, settings)
    return replace(cohort, quality=_measures(quality.assign(mean_fd=motion), excluded))


def read_study_cohort(
    sources: Sequence[Source],
    tables: PhenotypeTables,
    settings: GroupSettings,
    saved: FittedModel | None = None,
) -> Cohort:
    """Read the people who have every source's connectome. A saved model brings its own targets and confounds."""
    main = sources[0]
    roster = _roster_of_source(main, tables)
    excluded = np.array([visit not in main.files for visit in roster.visits])
    roster.drop("were excluded at the participant level", excluded.tolist())
    lacks_some = [any(visit not in source.files for source in sources) for visit in roster.visits]
    roster.drop("lack a connectome that the grid needs", lacks_some)

    variables = settings.variables if saved is None else _roles_of_model(saved, settings.variables)
    if saved is not None:
        _check_model_columns(saved, variables, tables)
        _check_measure_types(saved, main, tables)
    cohort = _read_cohort(roster, variables, settings, saved.coding if saved else None)
    notes = _notes_on_join(roster)
    if main.recipe is None:
        for name in _measures_among(columns_of_terms(variables.confounds, tables.has), main, tables):
            notes.append(f"{name} is {MEASURE_NAMES[main.measure_types[name]]}, as the other tool recorded it.")
    if main.unmatched_files:
        notes.append(f"{main.unmatched_files} files match no ID in the phenotype tables.")
    if main.row_order_of:
        notes.append(f"The stack names nobody, so its people are taken to be in the order of {main.row_order_of}.")
    quality = _measures(_source_quality(main, roster), excluded)
    return replace(cohort, quality=quality, notes=(*notes, *cohort.notes))


def read_predicted_cohort(rows: pd.DataFrame, tables: PhenotypeTables, settings: GroupSettings) -> Cohort:
    """Read the people of a table of ready-made predictions."""
    roster = _roster_of_predictions(rows, tables)
    variables = replace(settings.variables, targets=tuple(rows["target"].unique()))
    cohort = _read_cohort(roster, variables, settings, None)
    return replace(cohort, notes=(*_notes_on_join(roster), *cohort.notes))


def _read_cohort(
    roster: Roster, variables: Variables, settings: GroupSettings, learned: ConfoundCoding | None
) -> Cohort:
    tables = roster.tables
    _drop_the_unlisted(roster)
    is_ready_made = settings.sources.predictions is not None
    other_confounds = list(dict.fromkeys(term for pipeline in settings.pipelines[1:] for term in pipeline.confounds))
    candidates = roster.candidates

    columns: dict[str, pd.Series | np.ndarray] = {}
    for name in variables.permutation_blocks:
        columns[tables.name(name)] = tables.categories(name, candidates)
    if variables.families and variables.families != NO_FAMILIES:
        columns[tables.name(variables.families)] = tables.lasting_categories(variables.families, candidates, NO_NUMBER)
    for label in filter(None, [variables.sites, *variables.fold_columns]):
        columns[tables.name(label)] = tables.categories(label, candidates, NO_NUMBER)
    for name in columns_of_terms([*variables.confounds, *other_confounds], tables.has):
        columns[tables.name(name)] = _read_confound(name, roster, learned)
    for name in variables.targets:
        if not is_ready_made:
            columns[tables.name(name)] = tables.numbers(name, candidates)
        elif tables.has(name):  # it keeps the name that the predictions give it
            columns[name] = tables.numbers(name, candidates)

    # Measured QC and the quantities of a saved model are no category codes, and nobody has mistyped a measure.
    quantities = [*QUALITY_MEASURES, *(set(learned.columns) - set(learned.levels) if learned else ())]
    coding = replace(
        tables.settings,
        continuous=(*tables.settings.continuous, *quantities),
        valid_values=(*tables.settings.valid_values, *(f"{name}=all" for name in tables.measures)),
    )
    cohort = make_cohort(
        roster.table(columns),
        variables,
        coding,
        other_confounds=other_confounds,
        left_out=roster.left_out,
        fits_models=not is_ready_made,
        asks_about_codes=learned is None,
    )
    shown = suggestive_columns(tables.columns, variables, other_confounds)
    cohort = with_shown_roles(cohort, roster.table({name: _read_shown(name, roster) for name in shown}), coding)

    matched_on = columns_of_terms(settings.audit.match_on, tables.has) if settings.audit.compare else []
    matching = roster.table({tables.name(name): tables.variable(name, candidates) for name in matched_on})
    cohort = add_matching_columns(cohort, matching, matched_on, coding)
    cohort = _add_groups(cohort, roster, settings)
    return replace(cohort, notes=(*cohort.notes, *_notes_on_families(tables, cohort, variables)))


def _read_shown(name: str, roster: Roster) -> pd.Series:
    """Read a column that is named like families or sites. The user has not asked for it, so an error says why."""
    try:
        return roster.tables.lasting_categories(name, roster.candidates, NO_NUMBER)
    except InputError as error:
        raise InputError(f"{error.message} {how_to_decline(name)}") from None


def _read_confound(name: str, roster: Roster, learned: ConfoundCoding | None) -> pd.Series | np.ndarray:
    tables = roster.tables
    if learned is None:
        return tables.variable(name, roster.candidates)
    if name in learned.levels:
        return as_learned(tables.categories(name, roster.candidates), learned.levels[name], tables.level_labels(name))
    return tables.numbers(name, roster.candidates)


def _add_groups(cohort: Cohort, roster: Roster, settings: GroupSettings) -> Cohort:
    """Read the groups for everybody, since who was excluded is compared between them too."""
    tables = roster.tables
    names = [tables.name(name) for name in columns_of_groups(settings.audit.compare, tables.has)]
    groups = pd.DataFrame({name: tables.categories(name, roster.visits) for name in names}, range(len(roster.visits)))
    cohort = add_group_columns(cohort, groups.set_axis(roster.index), names, tables.settings)
    return replace(cohort, level_labels={name: tables.level_labels(name) for name in names})


def _drop_the_unlisted(roster: Roster) -> None:
    """Drop those whom no phenotype table lists."""
    tables = roster.tables.tables
    if not tables:
        return
    if not roster.spellings:
        raise InputError(f"{tables[0].name} has a header and no rows. Save the table again with its data.")
    candidates = roster.candidates
    if candidates and not any(visit.participant in roster.spellings for visit in candidates):
        in_data = listed(roster.index[roster.is_left].get_level_values("participant_id"), 3)
        in_tables = listed(roster.spellings.values(), 3)
        raise InputError(f"No ID of the data ({in_data}) is in the phenotypes ({in_tables}). Check --id-column.")
    roster.drop("have no phenotype row", [visit.participant not in roster.spellings for visit in roster.visits])


def _roles_of_model(saved: FittedModel, variables: Variables) -> Variables:
    terms = tuple(write_term(term) for term in saved.coding.terms)
    unknown = [name for name in variables.targets if name not in saved.targets]
    if unknown:
        raise UsageError(f"The saved model does not predict {listed(unknown)}. It has {listed(saved.targets)}.")
    if variables.confounds and set(variables.confounds) != set(terms):
        raise UsageError(f"The saved model brings its own confounds ({listed(terms) or 'none'}). Leave out others.")
    return replace(variables, targets=variables.targets or tuple(saved.targets), confounds=terms)


def _check_model_columns(saved: FittedModel, variables: Variables, tables: PhenotypeTables) -> None:
    for name in [*variables.targets, *saved.coding.columns]:
        if tables.tables and not tables.has(name):
            raise UsageError(
                f"The saved model needs a column {name!r}, and there is none. {suggest(name, tables.columns)} If it "
                f"has another name here, add --rename 'THAT_NAME={name}'."
            )


def _measures_among(columns: Sequence[str], source: Source, tables: PhenotypeTables) -> list[str]:
    """List those of some columns that come from a source's QC, and whose type is known."""
    return [name for name in columns if name in tables.measures and name in source.measure_types]


def _check_measure_types(saved: FittedModel, source: Source, tables: PhenotypeTables) -> None:
    """Refuse a confound that has the model's name for it, and another scale."""
    for name in _measures_among(saved.coding.columns, source, tables):
        here = source.measure_types[name]
        learned = saved.measure_types.get(name, here)
        if learned != here:
            raise InputError(
                f"The saved model's {name} is {MEASURE_NAMES[learned]}. Here it is {MEASURE_NAMES[here]}. Give the "
                f"model's measure in a phenotype column {name!r}."
            )


def _notes_on_join(roster: Roster) -> list[str]:
    notes = []
    unscanned = set(roster.spellings) - {visit.participant for visit in roster.visits}
    if unscanned:
        notes.append(f"{len(unscanned)} people in the phenotype tables have no data here.")
    for name in sorted(roster.tables.from_other_visits):
        notes.append(f"{name} is empty at the visits in use, so each person's one value from another visit stands in.")
    return notes


def _notes_on_families(tables: PhenotypeTables, cohort: Cohort, asked: Variables) -> list[str]:
    """Point out a cohort that is known to have relatives, where no table shows them."""
    if asked.families or cohort.variables.families:
        return []
    if all(tables.has(name) for name in _HCP_COLUMNS):
        return [
            "Everybody counts as unrelated. HCP's participants are not: add its restricted table and --families "
            "Family_ID."
        ]
    return []
