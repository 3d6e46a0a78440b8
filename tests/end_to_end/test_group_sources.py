"""The group level on connectomes and phenotype tables that others made."""

import json

import numpy as np
import pandas as pd
import pytest

from tests import scans
from tests.helpers import EXAMPLE, read_tsv, run


def save_two_sessions(root, cohort):
    """Write 80 simulated people as XCP-D would for ABCD. Their signal is 1000 higher in the second session."""
    people = cohort.people[:80]
    events = {"00A": "baseline_year_1_arm_1", "02A": "2_year_follow_up_y_arm_1"}
    tables = []
    for number, (session, event) in enumerate(events.items()):
        tables.append(people.assign(eventname=event, signal=people["signal"] + 1000 * number))
        matrices = cohort.matrices(seed=number)[:80]
        for person, matrix in zip(people["participant_id"], matrices, strict=True):
            name = f"{person}_ses-{session}_task-rest_seg-A_stat-pearsoncorrelation_relmat.tsv"
            folder = root / person / f"ses-{session}" / "func"
            scans.save_table(folder / name, pd.DataFrame(matrix, columns=cohort.regions))
    scans.save_table(root / "participants.tsv", pd.concat(tables))


@pytest.mark.slow
def test_sessions_share_a_fold_unless_one_is_chosen(study, cohort, tmp_path):
    root = tmp_path / "xcpd"
    save_two_sessions(root, cohort)

    folder, _ = study("--compare", "group", "B", "A", root=root)
    predictions = read_tsv(folder / "predictions.tsv").query("target == 'signal'")
    folds = predictions.groupby("participant_id")["fold"]
    assert (folds.size() == 2).all()
    assert (folds.nunique() == 1).all()
    first_mean, second_mean = predictions.groupby("session")["observed"].mean()
    assert second_mean - first_mean == pytest.approx(1000)
    assert read_tsv(folder / "fairness.tsv")["p"].notna().all()

    folder, _ = study("--session-label", "baselineYear1Arm1", root=root)
    assert list(read_tsv(folder / "accuracy.tsv")["n"]) == [80, 80]


def test_cohort_qc_finds_motion_and_an_outlier(dataset, cohort, tmp_path):
    matrices = cohort.matrices()
    matrices[7] = np.corrcoef(np.random.default_rng(0).standard_normal((20, 300)))
    archive = tmp_path / "all.npz"
    np.savez(archive, **dict(zip(cohort.people["participant_id"], matrices, strict=True)))
    atlas = dataset / "atlas-Simulated_dseg.nii.gz"
    run(
        dataset, tmp_path / "out", "group", "--connectomes", archive, "--motion-column", "motion", "--atlas-file", atlas
    )

    folder = tmp_path / "out/group/main"
    edges = np.arctanh(matrices[:, *np.triu_indices(20, 1)])
    with_motion = np.corrcoef(cohort.people["motion"], edges.T)[0, 1:]
    summary = read_tsv(folder / "qc_strategies.tsv")
    assert summary["median_abs_qcfc"].item() == pytest.approx(np.median(np.abs(with_motion)), abs=1e-5)
    assert summary["distance_dependence"].notna().all()
    assert list(read_tsv(folder / "qc_people.tsv").query("outlying")["participant_id"]) == ["sub-008"]
    assert "sub-008" not in (folder / "report.html").read_text()


def test_drops_are_counted_and_groups_can_be_named_by_label(study, cohort, tmp_path):
    people = cohort.people[5:].copy()
    people["group"] = people["group"].map({"A": 1, "B": 2})
    people.loc[[10, 11], "age"] = np.nan
    people.loc[12, ["signal", "gap"]] = np.nan
    people.loc[13, "gap"] = np.nan
    table = scans.save_table(tmp_path / "people.tsv", people)
    table.with_suffix(".json").write_text(json.dumps({"group": {"Levels": {"1": "first", "2": "second"}}}))

    folder, printed = study("--phenotypes", table, "--confounds", "age", "--compare", "group", "Second", "1")
    counts = "160 were scanned; 5 have no phenotype row; 2 lack age; 1 lack every target; 152 are in the analysis"
    assert counts in printed
    assert "have no phenotype row" in (folder / "report.html").read_text()
    assert list(read_tsv(folder / "accuracy.tsv")["n"]) == [152, 151]
    analysed = people.drop([10, 11, 12])
    assert read_tsv(folder / "fairness.tsv")["n_focal"][0] == (analysed["group"] == 2).sum()


def test_one_unreadable_connectome_is_named(study, cohort, tmp_path):
    for name, matrix in zip(cohort.people["participant_id"], cohort.matrices(), strict=True):
        np.save(tmp_path / f"{name}.npy", matrix)
    (tmp_path / "sub-070.npy").unlink()
    (tmp_path / "sub-070.npy").mkdir()
    _, printed = study("--connectomes", tmp_path / "{participant}.npy", code=66)
    assert f"{tmp_path / 'sub-070.npy'} is a folder" in printed


@pytest.mark.slow
@pytest.mark.parametrize("column", ["sex", "sex_code"])
def test_exclusion_is_compared_between_groups_that_are_also_a_confound(tmp_path, participant_flags, column):
    people = read_tsv(EXAMPLE / "participants.tsv")[:40]
    people["sex_code"] = 1 + (people["sex"] == "M")
    run(EXAMPLE, tmp_path, *participant_flags, "--min-time", 320, "--participant-label", *people["participant_id"])
    table = scans.save_table(tmp_path / "people.tsv", people)
    levels = sorted(people[column].unique())

    study = "--targets", "signal", "--confounds", column, "--folds", 2, "--repeats", 1, "--permutations", 0
    run(EXAMPLE, tmp_path, "group", "--phenotypes", table, *study, "--compare", column, *levels)

    excluded = ~read_tsv(tmp_path / "group/main/people.tsv")["included"]
    assert 0 < excluded.sum() < 25
    row = read_tsv(tmp_path / "group/main/preprocessing.tsv").set_index("measure").loc["excluded"]
    assert list(row[["focal", "reference"]]) == pytest.approx(list(excluded.groupby(people[column]).mean()))


@pytest.mark.parametrize("is_hcp", [True, False])
def test_only_hcps_table_gets_the_note_on_its_families(study, cohort, tmp_path, is_hcp):
    people = cohort.people[["participant_id", "signal", "gap"]].rename(columns={"participant_id": "Subject"})
    people = people.assign(Gender="F", **({"Release": "S900", "Acquisition": "Q08"} if is_hcp else {}))
    path = tmp_path / "people.csv"
    people.to_csv(path, index=False)

    assert ("HCP" in study("--phenotypes", path, plain=False)[1]) == is_hcp


def test_too_few_pairs_name_the_matching_variables(study):
    folder, _ = study("--compare", "group", "B", "A", "--confounds", "age", "--caliper", 0.001)

    assert "after matching on signal, age" in read_tsv(folder / "fairness.tsv")["reason"][0]
