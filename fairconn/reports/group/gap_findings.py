"""The audit's answers in plain sentences. Each claims what its own test shows, and no more."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from fairconn.errors import listed
from fairconn.models.inference import ALPHA
from fairconn.models.intervals import LEAST_DESCRIBED
from fairconn.reports.group.groups import GroupNames, group_names
from fairconn.reports.group.results import Results, Row
from fairconn.reports.page import show
from fairconn.reports.wording import format_q, in_words

METRIC_NAMES = {
    "error": "mean absolute error",
    "calibration": "calibration",
    "pcod": "predictive COD",
    "r": "r",
    "shift": "shift",
}
_UNMATCHED_METRICS = ["error", "calibration"]
# The unmatched people are said to differ from the matched ones from this many SDs.
_LEAST_NOTABLE_SMD = 0.2


class _Question(NamedTuple):
    """How to say that a question's gap was not found, and what its size is compared with."""

    absence: str
    yardstick: str


_QUESTIONS = {
    "error": _Question("no difference in the size of the errors", "what the model takes off the error"),
    "calibration": _Question(
        "no difference in the mean score at the same prediction", "the predictions' standard deviation"
    ),
    "pcod": _Question("no gap in predictive COD between matched people", "the model's own COD"),
}


def found_gaps(results: Results) -> list[str]:
    """Describe each gap that is a finding: those over everybody first, and then the clearest first."""
    assert results.audit is not None
    unit = results.prediction.unit if results.prediction else "people"
    fairness = results.table("fairness")
    gaps = fairness[fairness["q"] <= ALPHA]
    if gaps.empty:
        return []
    gaps = gaps.assign(unit=unit, is_matched=~gaps["metric"].isin(_UNMATCHED_METRICS))
    gaps["only_matched"] = gaps.groupby(["comparison", "target"])["is_matched"].transform("all")
    gaps = gaps.sort_values(["is_matched", "q"], kind="stable")
    gaps = gaps.merge(results.table("diagnostics"), how="left", on=["comparison", "target"])

    sentences = []
    for row in gaps.to_dict("records"):
        names = group_names(results, row["comparison"])
        confounds = _beside_the_groups(results.audit.adjusted_for, row["comparison"])
        if row["metric"] == "error":
            text = _error_sentence(row, names, confounds)
        elif row["metric"] == "calibration":
            text = _calibration_sentence(row, names, confounds)
        else:
            matched_on = _beside_the_groups(results.audit.settings["match_on"], row["comparison"])
            text = _matched_sentence(row, names, in_words([row["target"], *matched_on]))
        sentences.append(f"{row['comparison']}: {text}")
    return sentences


def _evidence(row: Row, people: str) -> str:
    interval = f"95% interval {show(row['ci_low'])} to {show(row['ci_high'])}"
    return f"gap {show(row['adjusted_gap'])}, {interval}; {format_q(row['q'])}; {people}"


def _everybody(row: Row) -> str:
    return f"{row['n_focal']} and {row['n_reference']} {row['unit']}"


def _error_sentence(row: Row, names: GroupNames, confounds: list[str]) -> str:
    """Compare the focal group's errors with those that the reference group has at the same confounds."""
    direction = "larger" if row["adjusted_gap"] > 0 else "smaller"
    at_same_confounds = row["focal"] - row["adjusted_gap"]
    size = f"{abs(row['adjusted_gap']) / at_same_confounds:.0%} " if at_same_confounds > 0 else ""
    condition = f"at the same {in_words(confounds)}, " if confounds else ""
    return (
        f"{condition}the model's errors in {row['target']} are {size}{direction} for group {names.focal} than for "
        f"group {names.reference} ({_evidence(row, _everybody(row))}). Over everybody, the mean absolute error in the "
        f"target's units is {show(row['focal'])} in group {names.focal} and {show(row['reference'])} in group "
        f"{names.reference}."
    )


def _calibration_sentence(row: Row, names: GroupNames, confounds: list[str]) -> str:
    direction = "higher" if row["adjusted_gap"] > 0 else "lower"
    return (
        f"at the same {in_words(['prediction', *confounds])}, {row['target']} is {show(abs(row['adjusted_gap']))} of "
        f"its units {direction} in group {names.focal} than in group {names.reference} "
        f"({_evidence(row, _everybody(row))})."
    )


def _beside_the_groups(terms: Sequence[str], comparison: str) -> list[str]:
    """Drop the terms that use a column which defines a comparison's groups, since no test can adjust for those."""
    title = comparison.partition(": ")[0]
    group_columns = {title, *title.split(":")}
    return [term for term in terms if not group_columns & {term, *term.split(":")}]


def _follows_from_the_means(row: Row) -> bool:
    """Tell whether the groups' difference in mean can explain a gap between matched people.

    A calibrated model predicts the group with the higher mean higher, at the same score.
    """
    if not row["mean_difference_p"] <= ALPHA or not row["calibration_q"] > ALPHA:
        return False
    if row["metric"] == "shift":
        return bool(row["adjusted_gap"] * row["mean_difference"] > 0)
    return bool(row["only_matched"])


def _matched_sentence(row: Row, names: GroupNames, matched_on: str) -> str:
    """Describe a gap between matched people. It is positive if the focal group is predicted worse, or higher."""
    size = show(abs(row["adjusted_gap"]))
    if row["metric"] == "shift":
        direction = "higher" if row["adjusted_gap"] > 0 else "lower"
        claim = f"the model predicts {row['target']} {size} of its units {direction}"
    else:
        direction = "lower" if row["adjusted_gap"] > 0 else "higher"
        claim = f"the model's {METRIC_NAMES[row['metric']]} for {row['target']} is {size} {direction}"
    pairs = f"{row['n_pairs']:.0f} pairs"
    text = (
        f"among people matched on {matched_on}, {claim} for group {names.focal} than for group {names.reference} "
        f"({_evidence(row, pairs)})."
    )
    if _follows_from_the_means(row):
        verb = "produces" if row["metric"] == "shift" else "can produce"
        text += (
            f" The groups' means differ by {show(abs(row['mean_difference']))}, and that {verb} such a gap even in a "
            "calibrated model with equal errors."
        )
    if row["imbalanced"]:
        text += f" The groups still differ after matching (standardised difference {row['largest_smd']:.2f})."
    return text


def other_answers(results: Results) -> list[str]:
    """Say for each comparison what was not found, not estimable or not tested, and who went unmatched."""
    sentences = []
    for comparison, rows in results.table("fairness").groupby("comparison", sort=False):
        texts = [*_absent_gaps(rows), *_unmatched_people(results, comparison, rows)]
        sentences += [f"{comparison}: {text}" for text in texts]
    return sentences


def _absent_gaps(gaps: pd.DataFrame) -> Iterator[str]:
    is_unpredicted = gaps["target_predicted"].eq(False)
    if is_unpredicted.any():
        targets = listed(gaps["target"][is_unpredicted].unique(), most=5)
        yield f"the model is not shown to predict {targets}, so the gaps there are no findings."
    for metric, question in _QUESTIONS.items():
        rows = gaps[gaps["metric"] == metric]
        is_undecided = rows["undecided"].eq(True)
        if is_undecided.any():
            yield (
                f"the gap in {METRIC_NAMES[metric]} for {listed(rows['target'][is_undecided], most=5)} beat every "
                "permutation, but these were too few to decide; raise --gap-permutations."
            )
        not_significant = rows[(rows["q"] > ALPHA) & ~is_undecided]
        if not not_significant.empty:
            yield _no_gap_sentence(not_significant, question)
        not_estimable = rows[rows["adjusted_gap"].isna()]
        if not not_estimable.empty:
            targets = listed(not_estimable["target"], most=5)
            reason = not_estimable["reason"].iloc[0]
            yield f"the gap in {METRIC_NAMES[metric]} is not estimable for {targets} ({reason})."
        elif not rows.empty and rows["p"].isna().all():
            cause = "this matching method has no valid test" if metric == "pcod" else "no permutations were run"
            yield f"{cause}, so the gaps in {METRIC_NAMES[metric]} are given without p-values."


def _no_gap_sentence(rows: pd.DataFrame, question: _Question) -> str:
    """Name the targets without a significant gap, and the size of gap that could have been missed."""
    text = f"{question.absence} was found for {listed(rows['target'], most=5)}. That does not show fairness: "
    shares = rows["detectable_gap"] / rows["achieved"]
    if rows["achieved"].isna().any():  # release 0.1.0 did not record it
        text += f"gaps under {show(rows['detectable_gap'].max())} could have been missed."
    elif not (shares > 0).all():
        text += f"gaps larger than {question.yardstick} could have been missed."
    elif len(rows) == 1:
        detectable = show(rows["detectable_gap"].item())
        text += f"gaps under {detectable} could have been missed, which is {shares.item():.0%} of {question.yardstick}."
    else:
        text += f"gaps under {shares.min():.0%} to {shares.max():.0%} of {question.yardstick} could have been missed."
    imbalanced = rows["target"][rows["imbalanced"]]
    if not imbalanced.empty:
        text += f" For {listed(imbalanced, most=3)}, the groups still differ after matching."
    return text


def _unmatched_people(results: Results, comparison: str, gaps: pd.DataFrame) -> Iterator[str]:
    """Count those who found no partner, and say how they differ, for the target with the fewest pairs."""
    matched = gaps[gaps["metric"] == "pcod"].dropna(subset="adjusted_gap")
    if matched.empty:
        return
    row = matched.loc[matched["n_pairs"].idxmin()]
    rows = results.rows_of("unmatched", comparison, row["target"])
    unmatched = rows["group"].value_counts()
    n_persons = rows["participant_id"].str.split(" ses-").str[0].groupby(rows["group"]).nunique()
    if unmatched.empty:
        return
    names = group_names(results, comparison)
    which = row["target"] if len(matched) == 1 else f"{row['target']}, which has the fewest pairs"
    text = (
        f"for {which}, {unmatched.get('focal', 0)} of {row['n_focal']} in group {names.focal} and "
        f"{unmatched.get('reference', 0)} of {row['n_reference']} in group {names.reference} went unmatched."
    )
    balance = results.rows_of("balance", comparison, row["target"]).set_index("variable")
    for group, name in names._asdict().items():
        differences = balance[f"smd_unmatched_{group}"].dropna()
        if n_persons.get(group, 0) < LEAST_DESCRIBED or differences.empty:
            continue
        variable = differences.abs().idxmax()
        if abs(differences[variable]) < _LEAST_NOTABLE_SMD:
            text += f" In group {name} they are within {_LEAST_NOTABLE_SMD} SD of the matched on every variable."
        else:
            direction = "higher" if differences[variable] > 0 else "lower"
            size = f"{abs(differences[variable]):.1f} SD {direction}"
            what = f"the share with {variable}" if "=" in variable else variable
            text += f" In group {name} they differ most in {what}, which is {size} than in the matched."
    yield text
