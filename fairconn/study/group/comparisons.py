"""The tables of a study's other pipelines: its region maps and its grid."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairconn.atlases import geometry
from fairconn.atlases.base import Layer
from fairconn.atlases.export import write_maps
from fairconn.models.prediction import comparison
from fairconn.models.prediction.accuracy import fold_columns
from fairconn.study.group.store import StudyStore


class Maps(NamedTuple):
    """The region maps' tables and image files, with the main map's model and its number of permutations."""

    tables: dict[str, pd.DataFrame]
    files: list[Path]
    model: str
    n_draws: int


def compare_maps(store: StudyStore, atlas: Layer | None, folder: Path) -> Maps:
    """Tabulate and summarise each strategy's map, and paint the main one on the atlas, into `folder`."""
    regions = store.edges[0].regions
    targets = store.cohort.target_names
    pipelines = {number: pipeline for number, pipeline in enumerate(store.settings.pipelines) if pipeline.regional}
    maps = {pipeline.name: store.region_results(number) for number, pipeline in pipelines.items()}
    by_strategy = {name: results.table(regions, targets) for name, results in maps.items()}
    main_pipeline = next(iter(pipelines.values()))
    main_table = by_strategy[main_pipeline.name]

    tables = {"regions": main_table}
    if len(maps) > 1:
        columns = ["region", "target", "r", "inv_nrmsd"]
        tables["grid_regions"] = pd.concat(table[columns].assign(strategy=name) for name, table in by_strategy.items())
    mirrored = geometry.mirrored_pairs(atlas) if atlas else np.empty((0, 2), int)
    shares = {name: results.shares for name, results in maps.items()}
    seed = store.settings.prediction.seed
    tables["map_summaries"] = comparison.describe_maps(shares, targets, store.relations.families, mirrored, seed)

    files = []
    if atlas:
        r = main_table["r"].to_numpy().reshape(len(regions), len(targets))
        files.append(write_maps(folder / "regions_r", atlas, targets, r.T))
    n_draws = maps[main_pipeline.name].largest_null.shape[-1]
    return Maps(tables, files, main_pipeline.prediction.model, n_draws)


def compare_grid(store: StudyStore) -> dict[str, pd.DataFrame]:
    """Tabulate the accuracy of the grid's pipelines, and test every pair. Without a grid there are no tables."""
    cohort = store.cohort
    rows = []
    scores = {}
    for number, pipeline in enumerate(store.settings.pipelines):
        if number == 0 or pipeline.regional:
            continue
        results = store.split_results(number)
        summary = results.summary(cohort.task, store.splits)
        accuracy = {
            "target": cohort.target_names,
            "n": (~np.isnan(cohort.targets)).sum(axis=0),
            "r": summary.pooled.r,
            "pcod": summary.pooled.pcod,
            "inv_nrmsd": summary.pooled.inverse_nrmsd,
            "mae": summary.pooled.mae,
        }
        accuracy |= fold_columns(summary.within_folds.r, summary.fold_mean)
        rows.append(pd.DataFrame({"pipeline": pipeline.name} | dict(pipeline.cell) | accuracy))
        scores[pipeline.name] = results.scores
    if not rows:
        return {}

    n_tested = np.mean([len(split.test) for split in store.splits])
    test_to_train = float(n_tested / (len(cohort) - n_tested))
    return {"grid": pd.concat(rows), "grid_tests": comparison.compare_pipelines(scores, test_to_train)}
