"""The findings in plain sentences, for the report's opening and for the terminal."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import pandas as pd

from fairconn.errors import listed
from fairconn.io.analysis_record import PredictionRecord
from fairconn.models.prediction.metrics import LEAST_PREDICTABLE_R
from fairconn.reports.group.groups import GroupNames, group_names
from fairconn.reports.group.results import Results
from fairconn.reports.page import Block, Bullets, Caution, Table

ALPHA = 0.05
METRIC_NAMES = {"pcod": "predictive COD", "r": "r", "shift": "shift"}

# With more targets than this, a count comes before their sentences.
_FEW_TARGETS = 3
# Numbers that lie closer than this would print alike, at two decimals.
_SAME_WHEN_PRINTED = 0.005

_Row = Mapping[Hashable, Any]


def findings_section(results: Results) -> Iterator[Block]:
    """List the findings, and say how far they reach."""
    yield Bullets(list_findings(results))
    prediction = results.prediction
    if prediction and prediction.removed_confounds and prediction.draws is not None:
        yield (
            "Predictable means beyond the confounds as measured and as entered. A curved or noisily measured "
            "confound can produce it."
        )
    if results.audit:
        yield (
            "A gap is a property of this model and its data, not of the people. Intervals describe these fitted "
            "models and these matched people, not a retraining."
        )


def people_section(results: Results) -> Iterator[Block]:
    """Count the people who were scanned, dropped and analysed."""
    if results.prediction is None:
        return
    steps, counts = zip(*results.prediction.steps, strict=True)
    yield Table({"people": counts, "who": steps}, "people.tsv names them.")
    for note in results.prediction.notes:
        yield Caution(note)


def list_findings(results: Results, most: int = 16) -> list[str]:
    """Say what an analysis found: its accuracy and gaps, or else the cohort's QC.

    Parameters
    ----------
    results : Results
        The analysis.
    most : int
        The most sentences of each kind: on targets, on gaps that were found, and on gaps that were not.
    """
    if results.prediction:
        sentences = _prediction_findings(results, results.prediction, most)
    else:
        sentences = list_quality_findings(results)
    if results.audit:
        sentences += _at_most(most, _found_gaps(results), "fairness.tsv")
        sentences += _at_most(most, _absent_gaps(results.table("fairness")), "fairness.tsv")
    return sentences


def list_quality_findings(results: Results) -> list[str]:
    """Say what the cohort's QC found, for each denoising strategy."""
    return [_strategy_sentence(row) for row in results.table("qc_strategies").to_dict("records")]


def _at_most(most: int, sentences: list[str], table_name: str) -> list[str]:
    if len(sentences) <= most:
        return sentences
    return [*sentences[:most], f"{len(sentences) - most} more are in {table_name}."]


def _format_q(q: float) -> str:
    return "q < 0.001" if q < 0.001 else f"q = {q:.3f}"


def _strategy_sentence(row: _Row) -> str:
    """Describe a row of qc_strategies.tsv."""
    text = (
        f"{row['strategy']}: {row['included']} of {row['scanned']} people have a connectome, and "
        f"{row['outlying']} of those are outlying."
    )
    if pd.notna(row["median_abs_qcfc"]):
        text += f" The median |QC-FC| is {row['median_abs_qcfc']:.3f}, where chance alone gives {row['by_chance']:.3f}."
    return text


def _prediction_findings(results: Results, prediction: PredictionRecord, most: int) -> list[str]:
    accuracy = results.table("accuracy").sort_values(["predictable", "r"], ascending=False, kind="stable")
    tested = accuracy["p"].notna().any()
    deconfounded = bool(prediction.removed_confounds)

    sentences = []
    if tested and len(accuracy) > _FEW_TARGETS:
        n_predictable = int(accuracy["predictable"].eq(True).sum())
        sentences.append(f"{n_predictable} of {len(accuracy)} targets are predictable from connectivity.")
    by_target = [_target_sentence(row, deconfounded) for row in accuracy.to_dict("records")]
    sentences += _at_most(most, by_target, "accuracy.tsv")
    if not tested and prediction.splits:
        sentences.append(
            "No permutations were run, so no target is called predictable. Add them with --permutations 1000."
        )
    regions = results.table("regions")
    if not regions.empty and regions["p_fwe"].notna().any():
        sentences.append(_regions_sentence(regions))
    return sentences


def _target_sentence(row: _Row, deconfounded: bool) -> str:
    """Describe a row of accuracy.tsv."""
    accuracy = f"r = {row['r']:.2f}"
    if "partial_r" in row:
        accuracy += f", {row['partial_r']:.2f} with the confounds refitted"
    if pd.isna(row["p"]):
        return f"{row['target']}: {accuracy} in {row['n']} people; not tested."

    if row["predictable"]:
        verdict = "is predictable beyond the confounds" if deconfounded else "is predictable"
    elif row["q"] <= ALPHA:
        verdict = f"is predicted above chance, but under the r of {LEAST_PREDICTABLE_R} that counts as predictable"
    else:
        verdict = "is not shown to be predictable"
    evidence = f"{accuracy}; chance reaches {row['null_r_95']:.2f}; {_format_q(row['q'])}; {row['n']} people"
    return f"{row['target']} {verdict} ({evidence})."


def _regions_sentence(regions: pd.DataFrame) -> str:
    significant = regions[regions["p_fwe"] <= ALPHA]
    counts = significant.groupby("target", sort=False).size().sort_values(ascending=False)
    by_target = listed([f"{count} for {target}" for target, count in counts.items()], most=5)
    n_regions = regions["region"].nunique()
    return f"Regions that predict on their own, corrected over all {n_regions}: {by_target or 'none'}."


def _found_gaps(results: Results) -> list[str]:
    """Describe each significant gap, the clearest first."""
    fairness = results.table("fairness")
    gaps = fairness[fairness["q"] <= ALPHA].sort_values("q", kind="stable")
    if gaps.empty:
        return []
    gaps = gaps.merge(results.table("diagnostics"), how="left", on=["comparison", "target"])
    return [_gap_sentence(row, group_names(results, row["comparison"])) for row in gaps.to_dict("records")]


def _gap_sentence(row: _Row, names: GroupNames) -> str:
    """Describe a row of fairness.tsv, joined with its diagnostics.

    A positive gap means that the focal group is predicted worse or, for a shift, higher.
    """
    groups = f"for group {names.focal} than for group {names.reference}"
    if row["metric"] == "shift":
        direction = "higher" if row["adjusted_gap"] > 0 else "lower"
        claim = f"{direction} {groups} at the same observed score"
    else:
        direction = "less" if row["adjusted_gap"] > 0 else "more"
        claim = f"{direction} accurately {groups}"
    evidence = (
        f"{METRIC_NAMES[row['metric']]} gap {row['adjusted_gap']:.2f}, 95% interval {row['ci_low']:.2f} to "
        f"{row['ci_high']:.2f}; {_format_q(row['q'])}; {row['n_pairs']} pairs"
    )
    text = f"{row['comparison']}: the model predicts {row['target']} {claim} ({evidence})."

    if row["metric"] == "shift":
        text += " Groups that differ in mean show such a shift even under a perfect model."
        if pd.notna(row["calibration_gap"]):
            interval = f"{row['calibration_ci_low']:.2f} to {row['calibration_ci_high']:.2f}"
            text += f" The calibration gap is {row['calibration_gap']:.2f} ({interval})."
    if row["imbalanced"]:
        text += f" The groups still differ after matching (standardised difference {row['largest_smd']:.2f})."
    return text


def _absent_gaps(fairness: pd.DataFrame) -> list[str]:
    """Say where no gap in predictive COD was found, estimated or tested."""
    sentences = []
    for comparison, rows in fairness[fairness["metric"] == "pcod"].groupby("comparison", sort=False):
        not_significant = rows[rows["q"] > ALPHA]
        if not not_significant.empty:
            sentences.append(f"{comparison}: {_no_gap_sentence(not_significant)}")
        not_estimable = rows[rows["adjusted_gap"].isna()]
        if not not_estimable.empty:
            targets = listed(not_estimable["target"], most=5)
            sentences.append(f"{comparison}: not estimable for {targets} ({not_estimable['reason'].iloc[0]}).")
        elif rows["p"].isna().all():
            sentences.append(
                f"{comparison}: this matching method has no valid test, so the gaps are given without p-values."
            )
    return sentences


def _no_gap_sentence(rows: pd.DataFrame) -> str:
    """Name the targets without a significant gap, and the size of gap that could have been missed."""
    smallest = rows["detectable_gap"].min()
    largest = rows["detectable_gap"].max()
    detectable = f"{smallest:.2f}"
    if largest - smallest >= _SAME_WHEN_PRINTED:
        detectable += f" to {largest:.2f}, by target,"
    text = (
        f"no gap in predictive COD was found for {listed(rows['target'], most=5)}. That does not show fairness: "
        f"gaps under {detectable} could have been missed."
    )
    imbalanced = rows["target"][rows["imbalanced"]]
    if not imbalanced.empty:
        text += f" For {listed(imbalanced, most=3)}, the groups still differ after matching."
    return text
