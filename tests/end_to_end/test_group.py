"""The group level through the command: options, reuse, and the real cohort."""

import json
import shutil

import nibabel as nb
import numpy as np
import pandas as pd
import pytest

from fairconn.models import cross_predict
from tests import scans
from tests.helpers import fairconn, read_tsv, run

COMPARE = "--compare", "group", "B", "A"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.tsv")}


@pytest.mark.slow
def test_abide(data, tmp_path):
    abide = data / "abide"
    command = [
        abide,
        tmp_path,
        "group",
        "--timeseries",
        abide / "timeseries_cc200.npz",
        "--phenotypes",
        abide / "participants.csv",
    ]
    command += [
        "--id-column",
        "SUB_ID",
        "--targets",
        "AGE_AT_SCAN",
        "FIQ",
        "--confounds",
        "SEX",
        "func_mean_fd",
        "SITE_ID",
    ]
    refusal = fairconn(*command, code=65)
    assert "'FIQ'" in refusal and "-9999" in refusal
    command += ["--missing-codes", -9999, "--compare", "DX_GROUP", 1, 2]
    fairconn(*command)
    folder = tmp_path / "group/main"
    accuracy = read_tsv(folder / "accuracy.tsv")
    assert list(accuracy["r"]) == pytest.approx([0.57, 0.20], abs=0.03) and accuracy["predictable"].all()
    assert read_tsv(folder / "people.tsv").dropna(subset="same_scan_as")[
        ["participant_id", "same_scan_as"]
    ].to_numpy().tolist() == [[50286, 50279]]
    iq = read_tsv(folder / "balance.tsv").query("variable == 'FIQ'")
    assert abs(iq["smd_before"].item()) > 0.35 and abs(iq["smd_after"].item()) < 0.02
    assert "reused" in fairconn(*command, "--compare", "SEX", 2, 1)
    assert read_tsv(folder / "fairness.tsv")["p"].count() == 12
    assert not any(name in (folder / "report.html").read_text() for name in ("50279", ">50003", "Pitt_"))
    run(
        *command,
        "--analysis",
        "maps",
        "--regionwise",
        "--repeats",
        1,
        "--folds",
        3,
        "--permutations",
        200,
        "--atlas-file",
        abide / "atlas_cc200.nii.gz",
    )
    regions = read_tsv(tmp_path / "group/maps/regions.tsv").query("target == 'AGE_AT_SCAN'")
    assert list(regions["region"]) == list(range(1, 201)) and (regions["p_fwe"] <= 0.05).sum() > 100
    painted, labels = (
        nb.load(tmp_path / "group/maps/regions_r.nii.gz").get_fdata(),
        nb.load(abide / "atlas_cc200.nii.gz").get_fdata(),
    )
    np.testing.assert_allclose(painted[labels == 17, 0], regions["r"].iloc[16], atol=1e-6)


def test_the_command_gives_the_python_apis_numbers(study, cohort, edges):
    folder, _ = study("--confounds", "age", "sex", "sex:age^2", "--families", "family", "--permutations", 99)
    people = cohort.people
    expected = cross_predict(
        edges,
        people[["signal", "gap"]],
        people[["age", "sex"]],
        terms=["age", "sex", "sex:age^2"],
        families=people["family"],
        folds=4,
        repeats=1,
        permutations=99,
    )
    np.testing.assert_allclose(
        read_tsv(folder / "predictions.tsv")[["observed", "predicted"]],
        expected.predictions[["observed", "predicted"]],
        atol=1e-4,
    )
    np.testing.assert_allclose(
        read_tsv(folder / "accuracy.tsv")["null_r_95"], expected.accuracy["null_r_95"], atol=1e-5
    )
    assert all(json.loads(path.with_suffix(".json").read_text())["Description"] for path in folder.glob("*.tsv"))


@pytest.mark.slow
def test_numbers_do_not_depend_on_workers_or_row_order(study, dataset, cohort, tmp_path):
    flags = (
        "--confounds",
        "age",
        "site",
        "--families",
        "family",
        "--permutations",
        50,
        "--regionwise",
        "--mitigation",
        *COMPARE,
    )
    shuffled = scans.save_table(tmp_path / "shuffled.tsv", cohort.people.sample(frac=1, random_state=0))
    common = (
        "--connectomes",
        dataset / "connectomes.npz",
        "--targets",
        "signal",
        "gap",
        "--repeats",
        1,
        "--folds",
        4,
    )
    fairconn(dataset, tmp_path / "parallel", "group", *common, *flags, "--phenotypes", shuffled, "--nprocs", 2)
    assert contents(tmp_path / "parallel/group/main") == contents(study(*flags)[0])


def test_a_new_audit_refits_nothing_and_new_prediction_settings_stop(study, tmp_path, monkeypatch):
    out = tmp_path / "out"
    folder, _ = study(*COMPARE, out=out)
    made = (folder / "predictions.tsv").stat().st_mtime_ns
    shutil.rmtree(out / ".work")
    with monkeypatch.context() as patch:
        patch.setattr("fairconn.interfaces.group.connectomes.read_edges", None)
        assert "tables are replaced" in study("--compare", "sex", "F", "M", out=out)[1]
    assert (
        set(read_tsv(folder / "fairness.tsv")["comparison"]) == {"sex: F vs M"}
        and (folder / "predictions.tsv").stat().st_mtime_ns == made
    )
    before = contents(folder)
    assert "seed was 0 and is now 1" in study("--seed", 1, out=out, code=73)[1] and contents(folder) == before
    study("--seed", 1, "--analysis", "other", out=out)
    study("--seed", 1, "--overwrite", out=out)
    assert contents(folder) == contents(out / "group/other") and "fairness.tsv" not in contents(folder)


def test_changed_data_or_version_is_never_reused(study, dataset, cohort, tmp_path, monkeypatch):
    table, source, out = (
        scans.save_table(tmp_path / "people.tsv", cohort.people),
        shutil.copy(dataset / "connectomes.npz", tmp_path),
        tmp_path / "out",
    )
    flags = "--phenotypes", table, "--connectomes", source
    first = contents(study(*flags, out=out)[0])
    scans.save_table(table, cohort.people.assign(unused=1))
    assert "reused" in study(*flags, out=out)[1]
    scans.save_table(table, cohort.people.assign(signal=cohort.people["noise"]))
    assert "phenotype_values" in study(*flags, out=out, code=73)[1]
    scans.save_table(table, cohort.people)
    np.savez(source, **dict(zip(cohort.people["participant_id"], cohort.matrices(seed=5), strict=True)))
    assert "connectomes was" in study(*flags, out=out, code=73)[1]
    assert contents(study(*flags, "--overwrite", out=out)[0]) != first
    monkeypatch.setattr("fairconn.study.group.keys.__version__", "99")
    assert "version was" in study(*flags, out=out, code=73)[1]


def test_outside_predictions_are_audited_like_ours(study, tmp_path):
    flags = *COMPARE, "--confounds", "age", "--families", "family"
    folder, _ = study(*flags, "--repeats", 2)
    read_tsv(folder / "predictions.tsv").sample(frac=1, random_state=0).to_csv(tmp_path / "theirs.csv", index=False)
    audited, _ = study(*flags, "--predictions", tmp_path / "theirs.csv")
    ours, theirs = (
        read_tsv(path / "fairness.tsv").set_index(["target", "metric"]).sort_index() for path in (folder, audited)
    )
    pd.testing.assert_frame_equal(ours, theirs)
    assert read_tsv(audited / "accuracy.tsv")["p"].isna().all()
    assert "need the connectomes" in study(*flags, "--predictions", tmp_path / "theirs.csv", "--mitigation", code=64)[1]


def test_train_on_one_cohort_and_test_on_another_by_region_name(study, cohort, tmp_path):
    order, ids = np.random.default_rng(0).permutation(20), list(cohort.people["participant_id"])
    for number, values in enumerate(cohort.matrices()):
        table = pd.DataFrame(values, cohort.regions, cohort.regions)
        scans.save_table(tmp_path / f"same/{ids[number]}.tsv", table)
        scans.save_table(tmp_path / f"other/{ids[number]}.tsv", table.iloc[order, order])
    trained, _ = study(
        "--connectomes",
        tmp_path / "same/{participant}.tsv",
        "--participant-label",
        *ids[:110],
        "--confounds",
        "age",
        "sex",
        "--save-model",
    )
    flags = "--apply-model", trained / "model.npz", "--participant-label", *ids[110:]
    same, other = (
        study("--connectomes", tmp_path / name / "{participant}.tsv", *flags)[0] for name in ("same", "other")
    )
    np.testing.assert_allclose(*(read_tsv(folder / "predictions.tsv")["predicted"] for folder in (same, other)))
    assert read_tsv(other / "accuracy.tsv").iloc[0][["n", "predictable"]].tolist() == [50, True]
    assert "lack" in study(*flags, code=65)[1]


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--targets signl", 64, "Did you mean 'signal'"),
        ("--compare group b1 A", 64, "'b1' in group"),
        ("--confounds signal", 64, "both a target and a confound"),
        ("--confounds site --sites site", 64, "both --sites and --confounds"),
        ("--targets sex", 65, "has the text"),
        ("--folds 100", 65, "need 300"),
        ("--fold-columns sex --families family", 65, "divides"),
        ("--confounds family", 65, "too many for a category"),
        ("--svr-c 1", 64, "no effect without --model svr"),
        ("--fd-thresh 1", 64, "no effect at the group level"),
        ("--modle krr", 64, "Did you mean '--model'"),
        ("--mem 100M", 65, "the job has 0.1 GB"),
        ("--analysis ../up", 64, "names a folder"),
    ],
)
def test_mistakes_are_named(study, flags, code, words):
    folder, printed = study(*flags.split(), code=code)
    assert words in printed and not folder.exists()


def test_a_target_from_one_site_is_named_when_sites_are_held_out(study, cohort, tmp_path):
    people = cohort.people.assign(local=cohort.people["gap"].where(cohort.people["site"] == cohort.people["site"][0]))
    flags = "--phenotypes", scans.save_table(tmp_path / "people.tsv", people), "--sites", "site"
    assert "people who have 'local'" in study(*flags, "--targets", "signal", "local", code=65)[1]
    assert "is a folder" in study("--phenotypes", tmp_path, code=65)[1]


def test_a_table_without_rows_is_named(study, cohort, tmp_path):
    table = scans.save_table(tmp_path / "people.tsv", cohort.people[:0])
    assert "people.tsv has a header and no rows" in study("--phenotypes", table, code=65)[1]


@pytest.mark.parametrize("slope", [0, 1])
def test_constant_or_copied_predictions_get_no_p_value(study, cohort, tmp_path, slope):
    table = cohort.people[["participant_id"]].assign(target="signal", observed=cohort.people["signal"])
    table.assign(predicted=slope * table["observed"] + 0.1).to_csv(tmp_path / "theirs.csv", index=False)
    folder, printed = study(*COMPARE, "--predictions", tmp_path / "theirs.csv")
    assert read_tsv(folder / "fairness.tsv")[["gap", "p", "p_swap"]].isna().all(axis=None)
    assert "not estimable for signal (the predictions are constant" in printed


def test_users_text_stays_text(study, cohort, tmp_path):
    name, label = '=HYPERLINK("x")/../<script>alert(1)</script>', "@<img src=x>"
    table = scans.save_table(
        tmp_path / "people.tsv",
        cohort.people.rename(columns={"signal": name}).replace({"group": {"B": label}}),
    )
    folder, _ = study("--phenotypes", table, "--targets", name, "--compare", "group", label, "A")
    page = (folder / "report.html").read_text()
    assert "<script>alert" not in page and "<img src=x" not in page and "&lt;script&gt;alert" in page
    assert read_tsv(folder / "fairness.tsv")["p"].notna().all()
    assert not any(
        cell.startswith(("=", "@"))
        for path in folder.rglob("*.tsv")
        for cell in path.read_text().replace("\n", "\t").split("\t")
    )
    assert {path.parent for path in tmp_path.rglob("*.svg")} == {folder / "figures"}
