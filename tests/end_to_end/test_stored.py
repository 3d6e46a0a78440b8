"""What earlier releases stored still opens, whole.

`stored/output-format-1.tar.xz` is an OUTPUT that release 0.1.0 wrote for 26 simulated people: their participant
results, and an analysis with QC, predictions, region maps, an audit and a saved model. It is never made again.
"""

import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest

from fairconn.io.model_file import load_model
from tests.helpers import ROOT, every, read_tsv, run

STUDY = "--targets signal gap --confounds age --folds 3 --repeats 2 --permutations 19 --regionwise --save-model"
# The flags that bring back release 0.1.0's defaults.
OLD_DEFAULTS = "--confound-shape linear --lookalikes unrelated"
AUDIT = "--compare group B A --max-cost 9 --caliper 9 --swaps 19"
# What no flag brings back: the tests weight the folds, q runs over the metrics too, and calibration has a new test.
CHANGED = {
    "accuracy": ["p", "q", "p_inv_nrmsd", "q_inv_nrmsd", "null_r_95", "predictable"],
    "regions": ["p", "q", "p_fwe", "p_inv_nrmsd", "q_inv_nrmsd"],
    "map_summaries": ["value", "ci_low", "ci_high"],
    "fairness": ["q", "detectable_gap"],
    "diagnostics": ["calibration_gap", "calibration_ci_low", "calibration_ci_high", "calibration_p", "calibration_q"],
}


@pytest.fixture
def stored(tmp_path):
    """The folder that holds `participants.tsv` and the old OUTPUT, `out`."""
    with tarfile.open(ROOT / "tests/stored/output-format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_the_old_participant_results_give_the_old_analysis(stored):
    declined = ["--families", "none", "--unadjusted", "site"]
    run(stored, stored / "out", "group", "--analysis", "again")
    run(stored, stored / "out", "group", "--analysis", "again", *f"{STUDY} {AUDIT} {OLD_DEFAULTS}".split(), *declined)

    old_tables = sorted((stored / "out/group/main").glob("*.tsv"))
    assert len(old_tables) == 19
    for path in old_tables:
        old = read_tsv(path)
        new = read_tsv(stored / "out/group/again" / path.name)
        if "fold_mean_r" in new:
            new = new.assign(**{name: new[f"fold_mean_{name}"] for name in ("r", "pcod", "inv_nrmsd", "mae")})
        if "metric" in new:
            new = new[new["metric"].isin(old["metric"])].reset_index(drop=True)
        same = old.columns.difference(CHANGED.get(path.stem, []))
        pd.testing.assert_frame_equal(new[same], old[same], rtol=1e-4, atol=1e-6, check_dtype=False, obj=path.name)


def test_the_old_model_still_predicts(stored):
    path = stored / "out/group/main/model.npz"
    model, regions, kind = load_model(path)
    assert (model.targets, len(regions), kind) == (["signal", "gap"], 8, "pearson")

    people = read_tsv(stored / "participants.tsv")
    matrices = [read_tsv(path, index_col=0).to_numpy() for path in every(stored / "out", "*desc-mean_relmat.tsv")]
    edges = np.arctanh([matrix[np.triu_indices(8, 1)] for matrix in matrices])
    run(stored, stored / "out", "group", "--analysis", "applied", "--apply-model", path, "--unadjusted", "site")
    assert "has no sketches" in (stored / "out/group/applied/report.html").read_text()
    applied = read_tsv(stored / "out/group/applied/predictions.tsv")
    np.testing.assert_allclose(applied["predicted"], model.predict(edges, people).T.ravel(), atol=1e-3)


def test_the_old_participant_reports_are_redrawn_whole(stored):
    figures = every(stored / "out/sub-001", "*.svg")
    for path in [*figures, *(stored / "out").glob("sub-*.html")]:
        path.unlink()
    assert "Redrew 26 reports" in run(stored, stored / "out", "participant", "--reports-only")
    assert every(stored / "out/sub-001", "*.svg") == figures
    assert "included, with" in (stored / "out/sub-026.html").read_text()


def test_the_old_analysis_is_redrawn_whole_in_its_new_place(stored):
    folder = stored / "out/group/main"
    old_page = (folder / "report.html").read_text()
    old_figures = sorted(path.name for path in (folder / "figures").iterdir())
    shutil.rmtree(folder / "figures")

    run(stored, stored / "out", "group", "--reports-only")

    assert sorted(path.name for path in (folder / "figures").iterdir()) == old_figures
    assert (folder / "report.html").read_text().count("<image") == old_page.count("<image") > 2


@pytest.mark.parametrize("flags", ["", STUDY])
def test_the_old_analysis_is_never_replaced_unasked(stored, flags):
    folder = stored / "out/group/main"
    before = {path: path.read_bytes() for path in folder.glob("*.*")}
    assert "version" in run(stored, stored / "out", "group", *flags.split(), code=73)
    assert {path: path.read_bytes() for path in folder.glob("*.*")} == before
