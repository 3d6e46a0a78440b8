"""The prediction stage's tables and files, from the blocks' outcomes, a saved model, or outside predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairconn.atlases import geometry
from fairconn.atlases.export import write_maps
from fairconn.atlases.geometry import load_atlas
from fairconn.atlases.networks import networks_of
from fairconn.io import model_file
from fairconn.io.files import write_arrays
from fairconn.models.confounds import ConfoundCoding
from fairconn.models.fairness.retraining import Retrained, list_populations
from fairconn.models.prediction import applied, comparison, interpretation
from fairconn.models.prediction.design import site_confound
from fairconn.models.prediction.fitted import fit_everybody
from fairconn.models.prediction.regionwise import RegionResults
from fairconn.models.prediction.splits import fuse
from fairconn.models.prediction.whole_brain import SplitResults, predictions_table
from fairconn.study.group.audit_plan import AuditPlan
from fairconn.study.group.study import StudyPlan
from fairconn.study.group.study_store import StudyStore


@dataclass
class Results:
    """`writers` each add a file to the analysis's folder. `facts` go into its record, for the report."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    writers: list[Callable[[Path], Path]] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)


def describe_study(plan: StudyPlan, results: Results, families: np.ndarray, copies: np.ndarray) -> None:
    """Add who took part. The record holds counts alone, since the report is drawn from it."""
    people, source = plan.roster.table(), plan.sources.get(plan.main.sources)
    rows, ids = (
        people.index[people["included"]],
        plan.roster.identify(plan.roster.visits)["participant_id"].to_numpy(),
    )
    copied = copies != np.arange(len(copies))
    people["family"] = pd.Series(families + 1, rows, "Int64")
    people["same_scan_as"] = pd.Series(np.where(copied, ids[copies], None), rows, "str")
    results.tables["people"] = people
    notes = [
        f"Scans that also stand under another ID: {copied.sum()}. Each is kept in one fold with its copy; see "
        "people.tsv."
    ] * bool(copied.any())
    results.facts |= {
        "settings": plan.settings,
        "steps": [*plan.roster.steps, ("are in the analysis", len(rows))],
        "notes": plan.notes + notes,
        "source": source and source.description,
        "recipe": source and source.recipe,
        "atlas": source and source.atlas and str(source.atlas),
        "regions": plan.regions.get(plan.main.sources, []),
        "blocks": [
            *([plan.variables.sites] if plan.variables.sites else site_confound(plan.confounds)),
            *plan.variables.permutation_blocks,
        ],
        "families": len(np.unique(families)),
    }


def outside_results(plan: StudyPlan) -> Results:
    assert plan.outside is not None
    rows = plan.outside.assign(target=pd.Categorical(plan.outside["target"], plan.target_names).codes)
    results = Results({"predictions": _named(plan, rows), "accuracy": applied.score_table(plan.target_names, rows)})
    describe_study(plan, results, fuse(plan.relations.families, plan.relations.persons), np.arange(len(plan.targets)))
    return results


def _named(plan: StudyPlan, rows: pd.DataFrame) -> pd.DataFrame:
    people = plan.roster.identify(plan.roster.visits).iloc[rows["person"]].reset_index(drop=True)
    columns = {name: rows[name].to_numpy() for name in ("repeat", "fold", "observed", "predicted")}
    return people.assign(target=np.array(plan.target_names, object)[rows["target"]], **columns)


def applied_results(store: StudyStore, edge_file: Path) -> Results:
    plan, study = store.plan, store.study(store.plan.main)
    assert plan.extras.apply_model
    saved, regions, _ = model_file.load_model(plan.extras.apply_model)
    columns = [[name.casefold() for name in saved.targets].index(name.casefold()) for name in plan.target_names]
    confounds = plan.confounds.set_axis(saved.coding.columns, axis=1)
    observed = study.problem.targets - saved.confound_part(confounds)[:, columns]
    predicted = saved.predict(store.edges_for(regions, edge_file), confounds)[:, columns]
    target, person = np.nonzero(~np.isnan(observed.T))
    values = {"observed": observed[person, target], "predicted": predicted[person, target]}
    rows = pd.DataFrame({"person": person, "target": target, "repeat": 1, "fold": 1} | values)
    accuracy = applied.score_applied(plan.target_names, observed, predicted, study.problem)
    results = Results(
        {"predictions": _named(plan, rows), "accuracy": accuracy},
        facts={"draws": study.problem.shuffled.shape[2]},
    )
    describe_study(plan, results, study.problem.families, store.copies)
    for name, levels in saved.coding.levels.items():
        if unseen := int((~confounds[name].isin(levels)).sum()):
            results.facts["notes"].append(
                f"{unseen} people have a {name} that the model never saw, and get its mean level."
            )
    return results


def fitted_results(store: StudyStore, blocks: Mapping[int, Sequence[Any]]) -> Results:
    """`blocks` holds each pipeline's outcomes, in order."""
    plan, study = store.plan, store.study(store.plan.main)
    outcome, regions = SplitResults.join(blocks[0]), plan.regions[plan.main.sources]
    people = plan.roster.identify(plan.roster.visits)
    tested = np.mean([len(split.test) for split in study.splits])
    results = Results(
        {
            "predictions": predictions_table(people, study.targets, study.splits, outcome),
            "accuracy": outcome.accuracy(study.targets, study.problem.targets),
        },
        facts={"draws": study.problem.shuffled.shape[2], "splits": len(study.splits)},
    )
    describe_study(plan, results, study.problem.families, store.copies)
    weights, haufe = outcome.patterns(study.features, study.solver.uses_correlation_kernel)
    values = {"weight": weights, "haufe": haufe}
    results.writers.append(
        lambda folder: write_arrays(
            folder / "edge_patterns.npz", values | {"regions": regions, "targets": study.targets}
        )
    )
    results.tables["region_patterns"] = interpretation.by_region(regions, study.targets, values)
    if networks := networks_of(regions):
        results.tables["network_patterns"] = interpretation.by_network(networks, study.targets, values)
    if plan.extras.save_model:
        coding = ConfoundCoding.learn(plan.confounds, plan.terms_of(plan.main))
        fitted = fit_everybody(study.solver, study.features, study.problem, study.targets, coding)
        results.writers.append(
            lambda folder: model_file.save_model(folder / "model.npz", fitted, regions, plan.main.sources.kind)
        )
    _add_maps(store, blocks, results, study.problem.families)
    _add_grid(store, blocks, results, tested / (len(people) - tested))
    return results


def _add_maps(store: StudyStore, blocks: Mapping[int, Sequence[Any]], results: Results, families: np.ndarray) -> None:
    plan = store.plan
    maps = {
        pipeline.name: RegionResults.join(blocks[i]) for i, pipeline in enumerate(plan.pipelines) if pipeline.regional
    }
    if not maps:
        return
    regions, targets, main = plan.regions[plan.main.sources], plan.target_names, next(iter(maps.values()))
    results.tables["regions"] = main.table(regions, targets)
    results.facts |= {
        "regionwise_model": plan.pipelines[1].prediction.model,
        "region_draws": main.largest_null.shape[2],
    }
    if len(maps) > 1:
        tables = [
            found.table(regions, targets)[["region", "target", "r", "inv_nrmsd"]].assign(strategy=name)
            for name, found in maps.items()
        ]
        results.tables["grid_regions"] = pd.concat(tables)
    atlas = load_atlas(results.facts["atlas"], regions)
    mirrored = geometry.mirrored_pairs(atlas) if atlas else np.empty((0, 2), int)
    shares = {name: found.shares for name, found in maps.items()}
    results.tables["map_summaries"] = comparison.describe_maps(
        shares, targets, families, mirrored, plan.main.prediction.seed
    )
    if atlas:
        results.writers.append(lambda folder: write_maps(folder / "regions_r", atlas, targets, main.r.T))


def _add_grid(store: StudyStore, blocks: Mapping[int, Sequence[Any]], results: Results, test_to_train: float) -> None:
    plan, tables, scores = store.plan, [], {}
    for number, pipeline in enumerate(plan.pipelines):
        if number and not pipeline.regional:
            outcome = SplitResults.join(blocks[number])
            accuracy = outcome.accuracy(plan.target_names, plan.targets.to_numpy())[
                ["target", "n", "r", "pcod", "inv_nrmsd", "mae"]
            ]
            tables.append(pd.DataFrame({"pipeline": pipeline.name, **dict(pipeline.cell), **accuracy}))
            scores[pipeline.name] = outcome.scores
    if tables:
        results.tables |= {
            "grid": pd.concat(tables),
            "grid_tests": comparison.compare_pipelines(scores, test_to_train),
        }


def population_patterns(
    store: StudyStore, audit: AuditPlan, sums: Sequence[Retrained]
) -> tuple[dict[str, pd.DataFrame], Callable[[Path], Path]]:
    """The Haufe pattern that each training population learned: by network, and edge by edge as a file."""
    plan, features = store.plan, store.study(store.plan.main).features
    regions, populations = (
        plan.regions[plan.main.sources],
        [one.name for one in list_populations(audit.settings)],
    )
    haufe = np.array([[features.project(own, np.float32) for own in one.mean_haufe_loadings()] for one in sums])
    names = {"comparisons": [comparison.name for comparison in audit.comparisons], "populations": populations}
    tables = [
        interpretation.by_network(networks, plan.target_names, {"haufe": edges}).assign(
            comparison=name, trained_on=population
        )
        for networks in filter(None, [networks_of(regions)])
        for name, own in zip(names["comparisons"], haufe, strict=True)
        for population, edges in zip(populations, own, strict=True)
    ]
    arrays = names | {"haufe": haufe, "regions": regions, "targets": plan.target_names}
    return {"population_patterns": pd.concat(tables)} if tables else {}, lambda folder: write_arrays(
        folder / "population_patterns.npz", arrays
    )
