"""A study's people, variables and sources, joined and checked before any connectome is read in bulk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairconn import __version__
from fairconn.atlases.geometry import load_geometry
from fairconn.errors import InputError, UsageError, listed
from fairconn.io import model_file
from fairconn.io.connectomes import Finder
from fairconn.io.connectomes.reader import Reader
from fairconn.io.connectomes.source import QUALITY_MEASURES, Source
from fairconn.io.files import content_digest, digest
from fairconn.io.phenotypes import PhenotypeTables, Visit
from fairconn.io.phenotypes.values import BLANK, NO_NUMBER
from fairconn.io.predictions import read_outside_predictions
from fairconn.models.confounds import codes_of, parse_term
from fairconn.models.prediction import design
from fairconn.models.prediction.fitted import FittedModel
from fairconn.settings.grid import Pipeline, make_pipelines
from fairconn.settings.group import Extras, Sources, Variables
from fairconn.study.group.roster import Roster


@dataclass(frozen=True)
class StudyPlan:
    """The tables have a row for each of `roster.visits`. `terms` gives each confound term as the tables spell it.

    `outside` holds the rows of `--predictions`; there are then no sources.
    """

    pipelines: list[Pipeline]
    extras: Extras
    variables: Variables
    sources: dict[Sources, Source]
    regions: dict[Sources, list[str]]
    roster: Roster
    targets: pd.DataFrame
    confounds: pd.DataFrame
    terms: dict[str, str]
    relations: design.Relations
    notes: list[str] = field(default_factory=list)
    outside: pd.DataFrame | None = None

    @property
    def main(self) -> Pipeline:
        return self.pipelines[0]

    @property
    def target_names(self) -> list[str]:
        return list(self.targets.columns)

    def terms_of(self, pipeline: Pipeline) -> list[str]:
        return [] if pipeline.prediction.deconfound == "none" else [self.terms[term] for term in pipeline.confounds]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that decides the predictions. Data enter by their content, so a table may be moved or reordered."""
        reading = {name: getattr(self.main.sources, name) for name in ("kind", "matrix_values", "timeseries_layout")}
        frames = [
            self.targets,
            self.confounds,
            self.roster.table(),
            *([] if self.outside is None else [self.outside]),
        ]
        relations = [
            self.relations.families,
            self.relations.kinds,
            self.relations.sites,
            *self.relations.folds,
        ]
        return {
            "version": __version__,
            **self.variables.record(),
            **{"targets": self.target_names, "confounds": [self.terms[term] for term in self.main.confounds]},
            **self.main.prediction.record(),
            **self.extras.record(),
            **reading,
            "atlas_file": self.main.sources.atlas_file and content_digest([self.main.sources.atlas_file]),
            "apply_model": self.extras.apply_model and content_digest([self.extras.apply_model]),
            "grid": digest([(p.cell, p.prediction, p.confounds) for p in self.pipelines[1:]]),
            "connectomes": digest([source.key for source in self.sources.values()]),
            "phenotype_values": digest(
                [*map(hash_table, frames), [None if r is None else r.tolist() for r in relations]]
            ),
        }

    @cached_property
    def key(self) -> str:
        return digest(self.settings)


def hash_table(table: pd.DataFrame) -> str:
    return digest(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes().hex() if table.shape[1] else "")


def plan_study(values: Mapping[str, Any], tables: PhenotypeTables, finder: Finder) -> StudyPlan:
    pipelines, extras, variables = (
        make_pipelines(values),
        Extras.from_values(values),
        Variables.from_values(values),
    )
    main, outside, sources, saved = pipelines[0], None, {}, None
    if (main.sources.predictions or extras.apply_model) and (len(pipelines) > 1 or extras.save_model):
        raise UsageError(
            "Ready-made predictions and saved models are not refitted. Leave out [grid], --regionwise and --save-model."
        )
    if main.sources.predictions:
        outside = read_outside_predictions(main.sources.predictions, tables.settings, variables.targets)
        people = outside.drop_duplicates(["participant", "session"])[["participant", "session", "label"]].to_numpy()
        roster = Roster({Visit(key, session): (label, session) for key, session, label in people}, tables)
    else:
        sources = {settings: finder.find(settings) for settings in dict.fromkeys(p.sources for p in pipelines)}
        roster = scanned_roster(sources[main.sources], tables)
        for source in sources.values():
            roster.drop(
                [visit not in source.files for visit in roster.visits],
                "lack a connectome that the grid needs",
            )
    roster.require_somebody()
    notes = _join(roster, tables, sources.get(main.sources))
    if extras.apply_model:
        saved, _, kind = model_file.load_model(extras.apply_model)
        pipelines, variables = _as_saved(saved, kind, main, variables)
    terms = {term: _spell_term(term, tables) for pipeline in pipelines for term in pipeline.confounds}
    targets, confounds = _variables(roster, tables, variables, pipelines, terms, outside, saved)
    relations = _relations(roster, tables, variables, confounds, notes)
    regions = {settings: Reader(source).regions for settings, source in sources.items()}
    if main.sources.atlas_file:
        load_geometry(main.sources.atlas_file, regions.get(main.sources, []))
    if outside is not None:
        position = {visit: row for row, visit in enumerate(roster.visits)}
        person = np.array([position.get(visit, -1) for visit in map(Visit, outside["participant"], outside["session"])])
        outside = outside[["target", "repeat", "fold", "observed", "predicted"]].assign(person=person)[person >= 0]
    plan = StudyPlan(
        pipelines,
        extras,
        variables,
        sources,
        regions,
        roster,
        targets,
        confounds,
        terms,
        relations,
        notes,
        outside,
    )
    for pipeline in pipelines if outside is None else ():
        own_design = variables.sites or variables.fold_columns or saved
        design.check_targets(
            targets,
            design.confound_matrix(confounds, plan.terms_of(pipeline)),
            2 if own_design else pipeline.prediction.folds,
        )
    return plan


def scanned_roster(source: Source, tables: PhenotypeTables) -> Roster:
    roster = Roster({visit: source.labels[visit] for visit in {*source.files, *source.quality.index}}, tables)
    tables.offer(source.quality[[name for name in QUALITY_MEASURES if name in source.quality]])
    roster.drop([visit not in source.files for visit in roster.visits], "were excluded at the participant level")
    return roster


def _join(roster: Roster, tables: PhenotypeTables, source: Source | None) -> list[str]:
    if tables.tables and not tables.spellings:
        raise InputError(f"{tables.tables[0].name} has a header and no rows. Save the table again with its data.")
    notes = []
    if unscanned := roster.require_phenotypes():
        notes.append(f"{unscanned} people in the phenotype tables have no data here.")
    if source and source.unmatched_files:
        notes.append(f"{source.unmatched_files} files match no ID in the phenotype tables.")
    return notes


def _as_saved(saved: FittedModel, kind: str, main: Pipeline, variables: Variables) -> tuple[list[Pipeline], Variables]:
    """A saved model brings its own targets and confounds."""
    terms = tuple(":".join(name + f"^{power}" * (power > 1) for name, power in term) for term in saved.coding.terms)
    if unknown := set(variables.targets) - set(saved.targets):
        raise UsageError(f"The saved model does not predict {listed(unknown)}. It has {listed(saved.targets)}.")
    if kind != main.sources.kind or (main.confounds and set(main.confounds) != set(terms)):
        raise UsageError(
            f"The saved model needs --kind {kind} and its own confounds ({listed(terms) or 'none'}). Leave out others."
        )
    return [replace(main, confounds=terms)], replace(variables, targets=variables.targets or tuple(saved.targets))


def _spell_term(term: str, tables: PhenotypeTables) -> str:
    return ":".join(tables.name(name) + f"^{power}" * (power > 1) for name, power in parse_term(term, tables.has))


def term_columns(terms: Sequence[str], tables: PhenotypeTables) -> list[str]:
    return list(dict.fromkeys(tables.name(name) for term in terms for name, _ in parse_term(term, tables.has)))


def _variables(
    roster: Roster,
    tables: PhenotypeTables,
    variables: Variables,
    pipelines: Sequence[Pipeline],
    terms: Mapping[str, str],
    outside: pd.DataFrame | None,
    saved: FittedModel | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The targets and confounds of those who have every confound, a site or fold if needed, and some target."""
    names = list(dict.fromkeys(map(tables.name, variables.targets) if outside is None else outside["target"]))
    columns, site = term_columns(list(terms), tables), variables.sites and tables.name(variables.sites)
    for name in set(names) & {*columns, site}:
        raise UsageError(
            f"{name!r} is both a target and a confound or site, so nothing would be left to predict. Drop it from one."
        )
    if site in columns and outside is None:
        raise UsageError(
            f"{site!r} is under both --sites and --confounds. A held-out site has no training rows to fit it on. Keep "
            "one."
        )
    visits = roster.visits
    read = (
        (lambda name: _as_learned(name, saved, tables, visits))
        if saved
        else (lambda name: tables.variable(name, visits))
    )
    confounds = pd.DataFrame({name: read(name) for name in columns}, range(len(visits)))
    known = [name for name in names if outside is None or tables.has(name)]
    targets = pd.DataFrame({name: tables.numbers(name, visits) for name in known}, range(len(visits))).reindex(
        columns=names
    )
    needed = [tables.categories(name, visits, NO_NUMBER) for name in (*filter(None, [site]), *variables.fold_columns)]
    lacking = {f"lack {column.name}": column.isna() for column in (*(confounds[name] for name in columns), *needed)}
    kept = np.ones(len(visits), bool)
    for reason, lacks in (
        lacking | ({"lack every target": targets.isna().all(axis=1)} if outside is None else {})
    ).items():
        roster.drop(lacks.to_numpy()[kept], reason)
        kept &= ~lacks.to_numpy()
    roster.require_somebody()
    return targets[kept].reset_index(drop=True).astype(float), confounds[kept].reset_index(drop=True)


def _as_learned(name: str, saved: FittedModel, tables: PhenotypeTables, visits: Sequence[Visit]) -> pd.Series:
    """A confound as the saved model knows it. A level that it never saw has no fit."""
    if name not in saved.coding.levels:
        return pd.Series(tables.numbers(name, visits), name=name)
    levels = saved.coding.levels[name]
    column = tables.categories(name, visits).map(lambda text: tables.level(name, text, levels), na_action="ignore")
    if len(levels) <= 2 and (unseen := set(column.dropna()) - set(levels)):
        raise InputError(
            f"The saved model knows {name!r} as {listed(levels)}; here it has {listed(sorted(unseen))}. Recode it."
        )
    return column


def family_codes(column: str | None, tables: PhenotypeTables, visits: Sequence[Visit]) -> tuple[np.ndarray, int]:
    """Somebody without a family ID counts as unrelated. Also returns how many those are."""
    codes = pd.factorize(tables.categories(column, visits, NO_NUMBER))[0] if column else np.full(len(visits), -1)
    return np.where(codes < 0, len(visits) + np.arange(len(visits)), codes), int((codes < 0).sum())


def _relations(
    roster: Roster, tables: PhenotypeTables, variables: Variables, confounds: pd.DataFrame, notes: list[str]
) -> design.Relations:
    visits = roster.visits
    families, unrelated = family_codes(variables.families, tables, visits)
    if variables.families and unrelated:
        notes.append(f"{unrelated} people have no {variables.families} and count as unrelated.")
    elif not variables.families:
        likely = [
            name
            for name in tables.columns
            if "family_id" in name.casefold() or name.casefold() in ("family", "famid") or name.endswith("__fam")
        ]
        if likely:
            notes.append(
                f"Everybody counts as unrelated, though the phenotypes have {likely[0]!r}. Relatives inflate "
                "accuracy: add --families."
            )
        elif tables.has("Gender") and tables.has("Subject"):
            notes.append(
                "Everybody counts as unrelated. HCP's participants are not: add its restricted table and --families "
                "Family_ID."
            )

    def coded(names: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame({name: tables.categories(name, visits, BLANK) for name in names}, range(len(visits)))

    sites = coded([variables.sites] if variables.sites else [])
    blocks = pd.concat([sites, coded(variables.permutation_blocks), pd.DataFrame(visits)[["session"]]], axis=1)
    return design.Relations(
        pd.factorize(np.array([visit.participant for visit in visits]))[0],
        families,
        design.exchangeable_kinds(blocks, confounds, bool(variables.sites)),
        codes_of(sites) if variables.sites else None,
        [pd.factorize(column, sort=True)[0] for _, column in coded(variables.fold_columns).items()],
    )
