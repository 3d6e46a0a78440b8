"""Region-wise prediction from Python."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from sklearn.base import BaseEstimator
lazy from sklearn.model_selection import BaseCrossValidator

from fairconn.errors import InputError
from fairconn.models.alignment import Table
from fairconn.models.arguments import Names, make_coding, make_sample
from fairconn.models.parallel import map_blocks
from fairconn.models.prediction.api import study_of
from fairconn.models.prediction.features import count_regions
from fairconn.models.prediction.regionwise import RegionResults
from fairconn.models.study import (
    divide_regions,
)
from fairconn.models.triangles import find_triangle, spread_sample
from fairconn.settings.effects import idle_among, refuse_idle
from fairconn.settings.group import Prediction, Sources


def predict_regions(
    X: ArrayLike,
    y: Table,
    confounds: Table | None = None,
    regions: Sequence[str] | None = None,
    *,
    triangle: str | None = None,
    terms: Sequence[str] | None = None,
    families: Table | None = None,
    sites: Table | None = None,
    own_folds: Table | None = None,
    blocks: Table | None = None,
    cv: BaseCrossValidator | None = None,
    model: str | BaseEstimator = "ridge",
    svr_c: float | None = None,
    l1_ratios: Sequence[float] = Prediction.l1_ratios,
    select_top: int | None = None,
    select_share: float | None = None,
    select_p: float | None = None,
    deconfound: str = Prediction.deconfound,
    confound_shape: str = Prediction.confound_shape,
    lookalikes: str = Prediction.lookalikes,
    folds: int = Prediction.folds,
    repeats: int = Prediction.repeats,
    held_out: int | None = None,
    inner_folds: int = Prediction.inner_folds,
    permutations: int | None = None,
    seed: int = Prediction.seed,
    categorical: Names = (),
    continuous: Names = (),
    missing_codes: Names = (),
    valid_values: Names = (),
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Measure how well each region's edges alone predict the targets (Wu et al. 2021).

    Parameters
    ----------
    X : array of shape (n_people, n_regions, n_regions) or (n_people, n_edges)
        Matrices, of which correlations become Fisher z; or one triangle of each, usually as Fisher z. NaN is missing.
    y : table of shape (n_people, n_targets) or (n_people,)
        The targets, in any units. NaN is missing.
    confounds : table of shape (n_people, n_columns), optional
        What to regress out. Columns of text are categories.
    regions : list of str of length n_regions, optional
        The regions' names. By default they are numbered from 1.
    triangle : {"upper", "lower"}, optional
        Which triangle the rows of X hold, row by row, where their values do not show it. nilearn's and MATLAB's vectors
        are "lower".
    model : str or scikit-learn regressor, default="ridge"
        Any model of `cross_predict`.
    terms, families, sites, own_folds, blocks, cv
        The confound terms and the design, as in `cross_predict`.
    svr_c, l1_ratios, select_top, select_share, select_p, deconfound, confound_shape, inner_folds
        The fitting, as in `cross_predict`.
    lookalikes, folds, repeats, held_out, permutations, seed
        The folds and the test, as in `cross_predict`.
    categorical, continuous, missing_codes, valid_values, n_jobs
        As in `cross_predict`.

    Returns
    -------
    DataFrame
        The command's ``regions.tsv``, with a row for each region and target. `q` is corrected over the targets within
        a region, and `p_fwe` over the regions within a target.
    """
    coding = make_coding(categorical, continuous, missing_codes, valid_values)
    sample = make_sample(
        X, y, confounds, coding=coding, terms=terms, families=families, sites=sites, own_folds=own_folds, blocks=blocks
    )
    sample = replace(sample, edges=_in_our_order(sample.edges, Sources(triangle=triangle), are_vectors=np.ndim(X) == 2))
    names = _name_regions(regions, count_regions(sample.edges.shape[1]))
    settings = {
        "svr_c": svr_c,
        "l1_ratios": l1_ratios,
        "select_top": select_top,
        "select_share": select_share,
        "select_p": select_p,
        "deconfound": deconfound,
        "confound_shape": confound_shape,
        "lookalikes": lookalikes,
        "folds": folds,
        "repeats": repeats,
        "held_out": held_out,
        "inner_folds": inner_folds,
        "permutations": permutations,
        "seed": seed,
    }
    study = study_of(sample, model, settings, cv)

    parts = map_blocks(study.predict_region_block, divide_regions(study.size, study.solver, len(study.splits)), n_jobs)
    return RegionResults.join(list(parts)).table(names, study.targets)


def _in_our_order(edges: np.ndarray, settings: Sources, *, are_vectors: bool) -> np.ndarray:
    if not are_vectors:
        refuse_idle(idle_among(settings, ["triangle"], "with matrices"))
        return edges
    sampled = edges[spread_sample(len(edges))]
    return find_triangle(sampled, settings.triangle, "X", are_correlations=False).as_upper(edges)


def _name_regions(regions: Sequence[str] | None, n_regions: int) -> list[str]:
    if regions is None:
        return [str(number) for number in range(1, n_regions + 1)]
    if len(regions) != n_regions:
        raise InputError(
            f"X holds the edges of {n_regions} regions, and `regions` names {len(regions)}. Give one each."
        )
    return list(regions)
