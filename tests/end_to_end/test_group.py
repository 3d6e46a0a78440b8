"""The group level through the command: the real cohort, reuse, other models, and mistakes."""

import json
import shutil

import nibabel as nb
import numpy as np
import pandas as pd
import pytest

from tests import scans
from tests.helpers import fairconn, read_tsv, run

COMPARE = ("--compare", "group", "B", "A")
ABIDE_STUDY = "--id-column SUB_ID --targets AGE_AT_SCAN FIQ --confounds SEX func_mean_fd SITE_ID"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.tsv")}


@pytest.fixture
def abide(data, tmp_path):
    """The README's command, without its missing-value code."""
    folder = data / "abide"
    files = ["--timeseries", folder / "timeseries_cc200.npz", "--phenotypes", folder / "participants.csv"]
    return [folder, tmp_path, "group", *files, *ABIDE_STUDY.split()]


@pytest.mark.slow
def test_abide_is_predicted_and_audited(abide, tmp_path):
    refusal = fairconn(*abide, code=65)
    assert "'FIQ'" in refusal
    assert "-9999" in refusal

    command = [*abide, "--missing-codes", -9999, "--compare", "DX_GROUP", 1, 2]
    fairconn(*command)

    folder = tmp_path / "group/main"
    accuracy = read_tsv(folder / "accuracy.tsv")
    assert list(accuracy["r"]) == pytest.approx([0.55, 0.19], abs=0.03)
    assert accuracy["predictable"].all()
    copies = read_tsv(folder / "people.tsv").dropna(subset="same_scan_as")
    assert copies[["participant_id", "same_scan_as"]].to_numpy().tolist() == [[50286, 50279]]
    iq = read_tsv(folder / "balance.tsv").query("variable == 'FIQ'")
    assert abs(iq["smd_before"].item()) > 0.35
    assert abs(iq["smd_after"].item()) < 0.02

    assert "reused" in fairconn(*command, "--compare", "SEX", 2, 1)
    assert read_tsv(folder / "fairness.tsv")["p"].count() == 20
    page = (folder / "report.html").read_text()
    assert not any(name in page for name in ("50279", ">50003", "Pitt_"))


@pytest.mark.slow
def test_abides_region_map_is_painted_on_its_atlas(abide, data, tmp_path):
    atlas = data / "abide/atlas_cc200.nii.gz"
    flags = "--missing-codes -9999 --regionwise --repeats 1 --folds 3 --permutations 200"
    run(*abide, *flags.split(), "--atlas-file", atlas)

    regions = read_tsv(tmp_path / "group/main/regions.tsv").query("target == 'AGE_AT_SCAN'")
    assert list(regions["region"]) == list(range(1, 201))
    assert (regions["p_fwe"] <= 0.05).sum() > 100
    painted = nb.load(tmp_path / "group/main/regions_r.nii.gz").get_fdata()
    labels = nb.load(atlas).get_fdata()
    np.testing.assert_allclose(painted[labels == 17, 0], regions["r"].iloc[16], atol=1e-6)


def test_every_table_has_a_sidecar_that_describes_it(study):
    folder, _ = study(*COMPARE, "--regionwise")
    tables = list(folder.glob("*.tsv"))
    assert len(tables) > 10
    for path in tables:
        assert json.loads(path.with_suffix(".json").read_text())["Description"]


@pytest.mark.slow
def test_numbers_do_not_depend_on_workers_or_row_order(study, dataset, cohort, tmp_path):
    flags = "--targets signal gap --repeats 1 --folds 4 --confounds age site --families family --permutations 50"
    flags = [*flags.split(), "--regionwise", "--mitigation", *COMPARE, "--connectomes", dataset / "connectomes.npz"]
    shuffled = scans.save_table(tmp_path / "shuffled.tsv", cohort.people.sample(frac=1, random_state=0))

    fairconn(dataset, tmp_path / "parallel", "group", *flags, "--phenotypes", shuffled, "--nprocs", 2)

    serial, _ = study(*flags, plain=False)
    assert contents(tmp_path / "parallel/group/main") == contents(serial)


def test_a_new_audit_refits_nothing(study, tmp_path, monkeypatch):
    folder, _ = study(*COMPARE, out=tmp_path)
    made = (folder / "predictions.tsv").stat().st_mtime_ns
    shutil.rmtree(tmp_path / ".work")
    monkeypatch.setattr("fairconn.interfaces.group.connectomes.read_edges", None)

    _, printed = study("--compare", "sex", "F", "M", out=tmp_path)

    assert "tables are replaced" in printed
    assert set(read_tsv(folder / "fairness.tsv")["comparison"]) == {"sex: F vs M"}
    assert (folder / "predictions.tsv").stat().st_mtime_ns == made


def test_new_prediction_settings_stop_unless_they_may_overwrite(study, tmp_path):
    folder, _ = study(*COMPARE, out=tmp_path)
    before = contents(folder)

    _, printed = study("--seed", 1, out=tmp_path, code=73)
    assert "seed was 0 and is now 1" in printed
    assert contents(folder) == before

    study("--seed", 1, "--analysis", "other", out=tmp_path)
    study("--seed", 1, "--overwrite", out=tmp_path)
    assert contents(folder) == contents(tmp_path / "group/other")
    assert "fairness.tsv" not in contents(folder)


def test_changed_data_or_version_is_never_reused(study, dataset, cohort, tmp_path, monkeypatch):
    people = cohort.people
    table = scans.save_table(tmp_path / "people.tsv", people)
    source = shutil.copy(dataset / "connectomes.npz", tmp_path)

    def rerun(*more, code=0):
        return study("--phenotypes", table, "--connectomes", source, *more, out=tmp_path / "out", code=code)[1]

    rerun()
    first = contents(tmp_path / "out/group/main")
    scans.save_table(table, people.assign(unused=1))
    assert "reused" in rerun()

    scans.save_table(table, people.assign(signal=people["noise"]))
    assert "phenotype_values" in rerun(code=73)

    scans.save_table(table, people)
    np.savez(source, **dict(zip(people["participant_id"], cohort.matrices(seed=5), strict=True)))
    assert "connectomes was" in rerun(code=73)
    rerun("--overwrite")
    assert contents(tmp_path / "out/group/main")["accuracy.tsv"] != first["accuracy.tsv"]

    monkeypatch.setattr("fairconn.study.group.keys.__version__", "99")
    assert "version was" in rerun(code=73)


def test_outside_predictions_are_audited_like_ours(study, tmp_path):
    flags = [*COMPARE, "--confounds", "age", "--families", "family"]
    ours, _ = study(*flags, "--repeats", 2)
    read_tsv(ours / "predictions.tsv").sample(frac=1, random_state=0).to_csv(tmp_path / "theirs.csv", index=False)

    theirs, _ = study(*flags, "--predictions", tmp_path / "theirs.csv")

    def gaps(folder):
        return read_tsv(folder / "fairness.tsv").set_index(["target", "metric"]).sort_index()

    pd.testing.assert_frame_equal(gaps(ours), gaps(theirs))
    assert read_tsv(theirs / "accuracy.tsv")["p"].isna().all()
    _, printed = study(*flags, "--predictions", tmp_path / "theirs.csv", "--mitigation", code=64)
    assert "need the connectomes" in printed


def test_train_on_one_cohort_and_test_on_another_by_region_name(study, cohort, tmp_path):
    ids = list(cohort.people["participant_id"])
    order = np.random.default_rng(0).permutation(20)
    for name, values in zip(ids, cohort.matrices(), strict=True):
        table = pd.DataFrame(values, cohort.regions, cohort.regions)
        scans.save_table(tmp_path / f"same/{name}.tsv", table)
        scans.save_table(tmp_path / f"reordered/{name}.tsv", table.iloc[order, order])
    same = ["--connectomes", tmp_path / "same/{participant}.tsv"]
    reordered = ["--connectomes", tmp_path / "reordered/{participant}.tsv"]
    trained, _ = study(*same, "--participant-label", *ids[:110], "--confounds", "age", "sex", "--save-model")
    apply = ["--apply-model", trained / "model.npz", "--participant-label", *ids[110:]]

    on_same, _ = study(*same, *apply)
    on_reordered, _ = study(*reordered, *apply)

    expected = read_tsv(on_same / "predictions.tsv")["predicted"]
    np.testing.assert_allclose(read_tsv(on_reordered / "predictions.tsv")["predicted"], expected)
    assert read_tsv(on_reordered / "accuracy.tsv").iloc[0][["n", "predictable"]].tolist() == [50, True]
    _, on_unnamed_regions = study(*apply, code=65)
    assert "lack" in on_unnamed_regions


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
    assert words in printed
    assert not folder.exists()


def test_a_target_from_one_site_is_named_when_sites_are_held_out(study, cohort, tmp_path):
    people = cohort.people
    at_one_site = people["gap"].where(people["site"] == people["site"][0])
    table = scans.save_table(tmp_path / "people.tsv", people.assign(local=at_one_site))
    _, printed = study("--phenotypes", table, "--sites", "site", "--targets", "signal", "local", code=65)
    assert "people who have 'local'" in printed


def test_a_folder_or_an_empty_table_of_phenotypes_is_named(study, cohort, tmp_path):
    assert "is a folder" in study("--phenotypes", tmp_path, code=65)[1]
    table = scans.save_table(tmp_path / "people.tsv", cohort.people[:0])
    assert "people.tsv has a header and no rows" in study("--phenotypes", table, code=65)[1]


@pytest.mark.parametrize("slope", [0, 1])
def test_constant_or_copied_predictions_give_no_finding(study, cohort, tmp_path, slope):
    table = cohort.people[["participant_id"]].assign(target="signal", observed=cohort.people["signal"])
    table.assign(predicted=slope * table["observed"] + 0.1).to_csv(tmp_path / "theirs.csv", index=False)
    folder, printed = study(*COMPARE, "--predictions", tmp_path / "theirs.csv")
    fairness = read_tsv(folder / "fairness.tsv", index_col="metric")
    assert fairness.loc[["pcod", "r", "shift"], ["gap", "p", "p_swap"]].isna().all(axis=None)
    assert fairness["q"].isna().all()
    assert "not estimable for signal (the predictions are constant" in printed


def test_users_text_stays_text(study, cohort, tmp_path):
    name = '=HYPERLINK("x")/../<script>alert(1)</script>'
    label = "@<img src=x>"
    people = cohort.people.rename(columns={"signal": name}).replace({"group": {"B": label}})
    table = scans.save_table(tmp_path / "people.tsv", people)

    folder, _ = study("--phenotypes", table, "--targets", name, "--compare", "group", label, "A")

    page = (folder / "report.html").read_text()
    assert "<script>alert" not in page
    assert "<img src=x" not in page
    assert "&lt;script&gt;alert" in page
    assert read_tsv(folder / "fairness.tsv")["p"].notna().all()
    for path in folder.rglob("*.tsv"):
        cells = path.read_text().replace("\n", "\t").split("\t")
        assert not any(cell.startswith(("=", "@")) for cell in cells)
    assert {path.parent for path in tmp_path.rglob("*.svg")} == {folder / "figures"}
