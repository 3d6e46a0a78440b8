"""A saved model on another cohort: nothing there may flatter it."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import r2_score

from fairconn.io.model_file import load_model
from tests import naive, scans
from tests.helpers import read_tsv

TRAINING = slice(90)
NEW = slice(90, None)
FIRST_NEW = "sub-091"


@pytest.fixture
def table(tmp_path):
    def table(people, name="new.tsv"):
        return "--phenotypes", scans.save_table(tmp_path / name, people.reset_index())

    return table


@pytest.fixture
def connectomes(people, tmp_path):
    def connectomes(matrices):
        np.savez(tmp_path / "other.npz", **dict(zip(people.index, matrices, strict=True)))
        return "--connectomes", tmp_path / "other.npz"

    return connectomes


@pytest.fixture
def model(study, people, table):
    """The flags that apply a model of the first 90 people. Their site is a confound that was not asked for."""
    flags = ["--targets", "signal", "noise", "--confounds", "age", "--save-model"]
    folder, _ = study(*table(people[TRAINING], "old.tsv"), *flags, plain=False)
    return "--apply-model", folder / "model.npz"


def test_people_whom_the_model_has_seen_are_left_out_and_counted(study, people, table, model):
    folder, printed = study(*model, *table(people[40:]), "--compare", "group", "B", "A")
    clean, _ = study(*model, *table(people[NEW]), "--compare", "group", "B", "A")

    assert "50 were in the saved model's training set" in printed
    assert "noise is not shown to be predictable" in printed
    for name in ("predictions.tsv", "accuracy.tsv", "fairness.tsv"):
        assert (folder / name).read_text() == (clean / name).read_text()
    assert read_tsv(folder / "people.tsv").query("included")["participant_id"].iloc[0] == FIRST_NEW


def test_a_cohort_that_the_model_was_trained_on_is_refused(study, people, table, model):
    _, printed = study(*model, *table(people[TRAINING]), code=65)
    assert "90 of these 90 people were in the saved model's training set" in printed


def test_new_scans_of_those_people_and_their_relatives_are_left_out_too(
    study, cohort, people, table, connectomes, model
):
    people = people.copy()
    people.loc[people.index[-1], "family"] = people["family"].iloc[0]

    folder, _ = study(*model, *table(people), *connectomes(cohort.matrices(n_frames=1000, seed=1)), plain=False)

    included = read_tsv(folder / "people.tsv")["included"]
    assert included[TRAINING].mean() < 0.1
    assert included[NEW].mean() > 0.85
    assert not included.iloc[-1]


def test_the_sketches_give_back_neither_a_connectome_nor_an_order(edges, model):
    saved, _, _ = load_model(model[1])
    assert b"sub-" not in model[1].read_bytes()

    bins = saved.sketches.bins
    rebuilt = np.sign(bins) * (2.0 * np.unpackbits(saved.sketches.bits, axis=1) - 1)[:, np.abs(bins) - 1]
    likeness = np.corrcoef(rebuilt, edges[TRAINING] - saved.edge_means)[:90, 90:]
    assert likeness.max(axis=1).mean() ** 2 < 0.3
    assert abs(stats.spearmanr(np.arange(90), likeness.argmax(axis=1)).statistic) < 0.3


@pytest.mark.parametrize(
    ("order", "words"),
    [
        (np.random.default_rng(0).permutation(20), "mean connectomes correlate at r = "),
        ([0, 9, *range(2, 9), 1, *range(10, 20)], "2 regions of these connectomes do not correspond"),
    ],
)
def test_regions_that_do_not_correspond_stop_the_run(study, cohort, people, table, connectomes, model, order, words):
    shuffled = cohort.matrices()[:, order][:, :, order]
    _, printed = study(*model, *table(people[NEW]), *connectomes(shuffled), code=65)
    assert words in printed


def test_a_cohort_with_another_mean_gets_the_tested_r_and_its_true_r_squared(study, people, table, model):
    children = people[NEW].assign(age=people["age"] - 20, signal=people["signal"] - 60)

    folder, printed = study(*model, *table(children), "--targets", "signal", "--confound-shape", "linear")

    rows = read_tsv(folder / "predictions.tsv")
    accuracy = read_tsv(folder / "accuracy.tsv").iloc[0]
    everybody = np.arange(len(rows))
    observed, predicted = naive.residualise(
        rows[["observed", "predicted"]].to_numpy(), children[["age"]].to_numpy(), everybody
    ).T
    np.testing.assert_allclose(rows["observed_raw"], children["signal"])
    assert accuracy["r"] == pytest.approx(stats.pearsonr(observed, predicted).statistic)
    assert accuracy["pcod"] == pytest.approx(r2_score(observed, predicted))
    assert accuracy["total_r2"] == pytest.approx(r2_score(children["signal"], rows["predicted_raw"]))
    assert accuracy["slope"] == pytest.approx(stats.linregress(rows["predicted_raw"], children["signal"]).slope)
    assert accuracy["bias"] == pytest.approx(rows["predicted_raw"].mean() - children["signal"].mean())
    assert accuracy["total_r2"] < -1
    assert f"(r = {accuracy['r']:.2f}, 95% interval" in printed
    assert f"R^2 = {accuracy['total_r2']:.2f}" in printed
    assert "too high on average" in printed


def test_columns_can_be_renamed_and_a_site_that_was_not_asked_for_is_not_needed(study, people, table, model):
    expected, _ = study(*model, *table(people[NEW]))
    other = table(people[NEW].drop(columns="site").rename(columns={"age": "Years", "signal": "score"}))

    _, printed = study(*model, *other, code=64)
    assert "add --rename 'THAT_NAME=signal'" in printed
    folder, _ = study(*model, *other, "--rename", "years=age", "score=signal")
    assert (folder / "predictions.tsv").read_text() == (expected / "predictions.tsv").read_text()


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (["age"], "takes OLD=NEW"),
        (["yaers=old"], "needs a column 'yaers'"),
        (["age=sex"], "would make a second column 'sex'"),
        (["age=x", "sex=x"], "names a column twice"),
    ],
)
def test_a_wrong_renaming_is_refused(study, entries, words):
    assert words in study("--rename", *entries, code=64)[1]


def test_two_columns_can_swap_their_names(study):
    swapped, _ = study("--targets", "noise", "--rename", "signal=noise", "noise=signal")
    plain, _ = study("--targets", "signal")
    assert read_tsv(swapped / "accuracy.tsv")["r"].item() == read_tsv(plain / "accuracy.tsv")["r"].item()


def test_a_site_that_is_named_under_sites_is_taken_out_of_r_too(study, people, table, model):
    flags = *model, *table(people[NEW]), "--families", "family"
    as_sites, printed = study(*flags, "--sites", "site", plain=False)
    as_confound, _ = study(*flags, plain=False)

    assert (as_sites / "accuracy.tsv").read_text() == (as_confound / "accuracy.tsv").read_text()
    baseline = read_tsv(as_sites / "accuracy.tsv")["baseline_r2"][0]
    assert f"Its confounds alone give R^2 = {baseline:.2f}" in printed


def test_an_audit_sizes_its_gaps_against_the_cod_that_is_reported(study, people, table, model):
    offset = people[NEW].assign(signal=people["signal"] + 30)
    folder, _ = study(*model, *table(offset), "--targets", "signal", "--compare", "group", "B", "A")

    achieved = read_tsv(folder / "fairness.tsv", index_col="metric").loc["pcod", "achieved"]
    assert achieved == pytest.approx(read_tsv(folder / "accuracy.tsv")["pcod"].item())


def test_the_same_scan_is_recognised_though_it_lacks_regions(study, cohort, people, table, connectomes):
    matrices = cohort.matrices()
    matrices[80:90, :4] = matrices[80:90, :, :4] = np.nan
    matrices[NEW] *= 0.8
    files = connectomes(matrices)
    saved, _ = study(*files, *table(people[TRAINING]), "--targets", "signal", "--save-model")

    _, printed = study(*files, *table(people[80:]), "--apply-model", saved / "model.npz")

    assert "10 were in the saved model's training set" in printed
