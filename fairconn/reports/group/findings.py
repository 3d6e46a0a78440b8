"""The findings in plain sentences, for the report's opening and for the terminal."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from fairconn.errors import listed
from fairconn.models.prediction.metrics import LEAST_PREDICTABLE_R
from fairconn.reports.group.results import Results
from fairconn.reports.page import Block, Bullets, Caution, Table

ALPHA = 0.05
METRIC_NAMES = {"pcod": "predictive COD", "r": "r", "shift": "shift"}


def _q(value: float) -> str:
    return "q < 0.001" if value < 0.001 else f"q = {value:.3f}"


def _limited(sentences: list[str], most: int, table: str) -> list[str]:
    return sentences[:most] + [f"{len(sentences) - most} more are in {table}."] * (len(sentences) > most)


def list_findings(results: Results, most: int = 16) -> list[str]:
    found = [] if results.prediction else _cohort(results)
    return (
        found
        + (_prediction(results, most) if results.prediction else [])
        + (_gaps(results, most) if results.audit else [])
    )


def _cohort(results: Results) -> list[str]:
    sentences = []
    for row in results.table("qc_strategies").to_dict("records"):
        text = (
            f"{row['strategy']}: {row['included']} of {row['scanned']} people have a connectome, and "
            f"{row['outlying']} of those are outlying."
        )
        if pd.notna(row["median_abs_qcfc"]):
            text += (
                f" The median |QC-FC| is {row['median_abs_qcfc']:.3f}, where chance alone gives {row['by_chance']:.3f}."
            )
        sentences.append(text)
    return sentences


def _prediction(results: Results, most: int) -> list[str]:
    accuracy = results.table("accuracy").sort_values(["predictable", "r"], ascending=False, kind="stable")
    tested, sentences = accuracy["p"].notna().any(), []
    beyond = " beyond the confounds" * bool(
        results.prediction.settings["confounds"] and results.prediction.settings["deconfound"] != "none"
    )
    for row in accuracy.to_dict("records"):
        numbers = f"r = {row['r']:.2f}" + (
            f", {row['partial_r']:.2f} with the confounds refitted" if "partial_r" in row else ""
        )
        if pd.isna(row["p"]):
            sentences.append(f"{row['target']}: {numbers} in {row['n']} people; not tested.")
            continue
        verdict = f"is predictable{beyond}" if row["predictable"] else "is not shown to be predictable"
        if row["q"] <= ALPHA and not row["predictable"]:
            verdict = f"is predicted above chance, but under the r of {LEAST_PREDICTABLE_R} that counts as predictable"
        sentences.append(
            f"{row['target']} {verdict} ({numbers}; chance reaches {row['null_r_95']:.2f}; {_q(row['q'])}; {row['n']} "
            "people)."
        )
    sentences = _limited(sentences, most, "accuracy.tsv")
    if tested and len(accuracy) > 3:
        sentences.insert(
            0,
            f"{int(accuracy['predictable'].eq(True).sum())} of {len(accuracy)} targets are predictable from "
            "connectivity.",
        )
    if not tested and results.prediction.splits:
        sentences.append(
            "No permutations were run, so no target is called predictable. Add them with --permutations 1000."
        )
    if len(regions := results.table("regions")) and regions["p_fwe"].notna().any():
        counts = regions[regions["p_fwe"] <= ALPHA].groupby("target", sort=False).size().sort_values(ascending=False)
        found = listed((f"{count} for {target}" for target, count in counts.items()), 5) or "none"
        sentences.append(
            f"Regions that predict on their own, corrected over all {regions['region'].nunique()}: {found}."
        )
    return sentences


def _gap_sentence(row: dict[Any, Any], focal: str, reference: str) -> str:
    beside = ""
    if row["metric"] == "shift":
        claim = (
            f"{'higher' if row['adjusted_gap'] > 0 else 'lower'} for group {focal} than for group {reference} at the "
            "same observed score"
        )
        beside = " Groups that differ in mean show such a shift even under a perfect model."
        if pd.notna(row["calibration_gap"]):
            beside += (
                f" The calibration gap is {row['calibration_gap']:.2f} ({row['calibration_ci_low']:.2f} to "
                f"{row['calibration_ci_high']:.2f})."
            )
    else:
        claim = (
            f"{'less' if row['adjusted_gap'] > 0 else 'more'} accurately for group {focal} than for group {reference}"
        )
    caveat = f" The groups still differ after matching (standardised difference {row['largest_smd']:.2f})." * bool(
        row["imbalanced"]
    )
    return (
        f"{row['comparison']}: the model predicts {row['target']} {claim} ({METRIC_NAMES[row['metric']]} gap "
        f"{row['adjusted_gap']:.2f}, 95% interval {row['ci_low']:.2f} to {row['ci_high']:.2f}; {_q(row['q'])}; "
        f"{row['n_pairs']} pairs).{beside}{caveat}"
    )


def _gaps(results: Results, most: int) -> list[str]:
    fairness, found, absent = results.table("fairness"), [], []
    gaps = fairness[fairness["q"] <= ALPHA].sort_values("q", kind="stable")
    for row in (
        gaps.merge(results.table("diagnostics"), "left", ["comparison", "target"]).to_dict("records")
        if len(gaps)
        else ()
    ):
        found.append(_gap_sentence(row, *results.audit.labels[row["comparison"]]))
    for comparison, rows in fairness[fairness["metric"] == "pcod"].groupby("comparison", sort=False):
        if len(quiet := rows[rows["q"] > ALPHA]):
            low, high = quiet["detectable_gap"].min(), quiet["detectable_gap"].max()
            reach = f"{low:.2f}" if high - low < 0.005 else f"{low:.2f} to {high:.2f}, by target,"
            absent.append(
                f"{comparison}: no gap in predictive COD was found for {listed(quiet['target'], 5)}. That does not "
                f"show fairness: gaps under {reach} could have been missed."
                + f" For {listed(quiet['target'][quiet['imbalanced']], 3)}, the groups still differ after matching."
                * bool(quiet["imbalanced"].any())
            )
        if len(lost := rows[rows["adjusted_gap"].isna()]):
            absent.append(f"{comparison}: not estimable for {listed(lost['target'], 5)} ({lost['reason'].iloc[0]}).")
        elif rows["p"].isna().all():
            absent.append(
                f"{comparison}: this matching method has no valid test, so the gaps are given without p-values."
            )
    return _limited(found, most, "fairness.tsv") + _limited(absent, most, "fairness.tsv")


def section(results: Results) -> Iterator[Block]:
    yield Bullets(list_findings(results))
    if results.prediction and results.prediction.settings["confounds"] and results.prediction.draws is not None:
        yield (
            "Predictable means beyond the confounds as measured and as entered. A curved or noisily measured "
            "confound can produce it."
        )
    if results.audit:
        yield (
            "A gap is a property of this model and its data, not of the people. Intervals describe these fitted "
            "models and these matched people, not a retraining."
        )


def people(results: Results) -> Iterator[Block]:
    if results.prediction:
        steps, counts = zip(*results.prediction.steps, strict=True)
        yield Table({"people": counts, "who": steps}, "people.tsv names them.")
        yield from map(Caution, results.prediction.notes)
