"""The findings in plain sentences, for the report's opening and for the terminal."""

from collections.abc import Iterator

import pandas as pd

from fairconn.errors import listed
from fairconn.io.analysis_record import PredictionRecord
from fairconn.models.inference import ALPHA
from fairconn.models.prediction.accuracy import LEAST_PREDICTABLE_R
from fairconn.reports.group.gap_findings import found_gaps, other_answers
from fairconn.reports.group.results import Results, Row
from fairconn.reports.page import Block, Bullets, Caution, Table, show
from fairconn.reports.wording import format_q, in_words

# With more targets than this, a count comes before their sentences.
_FEW_TARGETS = 3


def findings_section(results: Results) -> Iterator[Block]:
    """List the findings, and say how far they reach."""
    yield Bullets(list_findings(results))
    prediction = results.prediction
    if prediction and prediction.removed_confounds and prediction.draws is not None:
        yield (
            "Predictable means beyond the confounds as measured and as entered. A confound that is measured with "
            "noise, or that is left out, can produce it."
        )
    if results.audit:
        yield (
            "A gap is a property of this model and its data, not of the people. Its interval describes these fitted "
            "models and these people, not a retraining."
        )


def people_section(results: Results) -> Iterator[Block]:
    """Count the people who were scanned, dropped and analysed."""
    if results.prediction is None:
        return
    steps, counts = zip(*results.prediction.steps, strict=True)
    yield Table({results.prediction.unit: counts, "who": steps}, "people.tsv names them.")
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
        sentences += _at_most(most, found_gaps(results), "fairness.tsv")
        sentences += _at_most(most, other_answers(results), "fairness.tsv")
    return sentences


def list_quality_findings(results: Results) -> list[str]:
    """Say what the cohort's QC found, for each denoising strategy."""
    return [_strategy_sentence(row) for row in results.table("qc_strategies").to_dict("records")]


def _at_most(most: int, sentences: list[str], table_name: str) -> list[str]:
    if len(sentences) <= most:
        return sentences
    return [*sentences[:most], f"{len(sentences) - most} more are in {table_name}."]


def _strategy_sentence(row: Row) -> str:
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
    by_target = [_target_sentence(row, deconfounded, prediction.unit) for row in accuracy.to_dict("records")]
    sentences += _at_most(most, by_target, "accuracy.tsv")
    if not tested and prediction.splits:
        sentences.append(
            "No permutations were run, so no target is called predictable. Add them with --permutations 1000."
        )
    regions = results.table("regions")
    if not regions.empty and regions["p_fwe"].notna().any():
        sentences.append(_regions_sentence(regions))
    unasked = _list_unasked(prediction)
    if unasked:
        sentences.append(f"Used without being asked for: {'; '.join(unasked)}.")
    return sentences


def _list_unasked(prediction: PredictionRecord) -> list[str]:
    """Name the defaults that changed this analysis, each with the flag that declines it."""
    unasked = []
    for name in prediction.unasked:
        if name == prediction.settings["families"]:
            unasked.append(f"{name} as families (or --families none)")
        else:
            unasked.append(f"{name} as a confound (or --unadjusted {name})")
    if prediction.splines:
        unasked.append(f"curves for {in_words(list(prediction.splines))} (or --confound-shape linear)")
    if prediction.lookalikes:
        unasked.append(f"{prediction.lookalikes} scans that look like another's as related (or --lookalikes unrelated)")
    return unasked


def _target_sentence(row: Row, deconfounded: bool, unit: str) -> str:
    """Describe a row of accuracy.tsv."""
    # A saved model is tested on partial_r, which release 0.1.0 did not give as r too.
    accuracy = f"r = {row.get('partial_r', row['r']):.2f}"
    if pd.notna(row["r_ci_low"]):
        accuracy += f", 95% interval {row['r_ci_low']:.2f} to {row['r_ci_high']:.2f}"
    if pd.isna(row["p"]):
        text = f"{row['target']}: {accuracy} in {row['n']} {unit}; not tested."
    else:
        text = f"{row['target']} {_verdict(row, deconfounded)} ({accuracy}; {format_q(row['q'])}; {row['n']} {unit})."

    if "slope" in row:
        direction = "high" if row["bias"] > 0 else "low"
        text += (
            f" In the target's own units, the saved model has R^2 = {row['total_r2']:.2f} and a slope of "
            f"{row['slope']:.2f}, and it predicts {show(abs(row['bias']))} too {direction} on average."
        )
        if deconfounded:
            text += f" Its confounds alone give R^2 = {row['baseline_r2']:.2f}."
    elif deconfounded and pd.notna(row["total_r2"]):
        text += (
            f" R^2 is {row['baseline_r2']:.2f} from the confounds alone, and {row['total_r2']:.2f} with connectivity."
        )
    return text


def _verdict(row: Row, deconfounded: bool) -> str:
    if pd.isna(row["predictable"]):
        return "beat every permutation, but these were too few to decide; raise --permutations"
    if row["predictable"]:
        return "is predictable beyond the confounds as measured" if deconfounded else "is predictable"
    if row["q"] <= ALPHA:
        return f"is predicted above chance, but under the r of {LEAST_PREDICTABLE_R} that counts as predictable"
    return "is not shown to be predictable"


def _regions_sentence(regions: pd.DataFrame) -> str:
    significant = regions[regions["p_fwe"] <= ALPHA]
    counts = significant.groupby("target", sort=False).size().sort_values(ascending=False)
    by_target = listed([f"{count} for {target}" for target, count in counts.items()], most=5)
    n_regions = regions["region"].nunique()
    return f"Regions that predict on their own, corrected over all {n_regions}: {by_target or 'none'}."
