"""Confounds tables, real and simulated."""

import json
import shutil

import numpy as np
import pytest

from fairconn.io.confounds import read_confounds
from tests import scans
from tests.helpers import every, one, read_tsv
from tests.io.helpers import keeping_size_and_time, refused

STRATEGIES = ["18P", "36P", "acompcor"]


def test_a_table_that_is_edited_is_read_again(tmp_path):
    path = tmp_path / "confounds.tsv"
    path.write_text("csf\n1\n2\n")
    assert list(read_confounds([path]).columns["csf"]) == [1, 2]
    with keeping_size_and_time(path):
        path.write_text("csf\n1\n3\n")
    assert list(read_confounds([path]).columns["csf"]) == [1, 3]


def test_the_pipelines_column_wins_over_a_computed_one(tmp_path):
    table = scans.save_table(tmp_path / "confounds.tsv", {"csf": [1, 2]})
    computed = scans.save_table(tmp_path / "signals.tsv", {"csf": [8, 9], "dvars": [3, 4]})
    columns = read_confounds([table], computed=[computed]).columns
    assert list(columns["csf"]) == [1, 2]
    assert list(columns["dvars"]) == [3, 4]


def test_hcps_motion_comes_out_in_radians_and_with_every_frame(tmp_path):
    motion = tmp_path / "Movement_Regressors.txt"
    motion.write_text("0 0 0 0 0 0\n1 2 3 45 90 180\n")
    displacement = tmp_path / "Movement_RelativeRMS.txt"
    displacement.write_text("0.3\n")
    columns = read_confounds([motion, displacement]).columns
    assert [columns[name][1] for name in scans.MOTION] == pytest.approx([1, 2, 3, np.pi / 4, np.pi / 2, np.pi])
    assert list(columns["rmsd"]) == [0, 0.3]


def test_a_table_of_another_length_is_refused(tmp_path):
    table = scans.save_table(tmp_path / "confounds.tsv", {"csf": [1, 2]})
    with refused("confounds.tsv has 2 rows, but the run has 3 frames"):
        read_confounds([table], n_frames=3)


def save_run_with_real_table(root, folder):
    """Write a simulated image, with a real table and its sidecar beside it. Returns the real table's path."""
    source = one(folder, "*.tsv")
    bold, _ = scans.make_run(n_frames=len(read_tsv(source)), spikes=())
    image = scans.save_run(root, bold, confounds=None)
    for path in source.parent.glob(f"{source.stem}.*"):
        shutil.copy(path, image.with_name(f"sub-01_task-rest_desc-confounds_timeseries{path.suffix}"))
    return source


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("version", ["v20.2.0_ds005346", "v23.2.0_ds005239"])
def test_the_design_holds_a_real_tables_columns(data, root, process, version, strategy):
    source = save_run_with_real_table(root, data / "fmriprep" / version)
    out, _ = process("-p", strategy, "--min-dof", 1)

    table = read_tsv(source)
    design = read_tsv(one(out, "*_design.tsv"))
    np.testing.assert_allclose(design, table[design.columns].fillna(0), rtol=1e-6, atol=1e-6)
    assert every(out, "*desc-mean_relmat.tsv")

    if strategy == "acompcor":
        descriptions = json.loads(source.with_suffix(".json").read_text())
        masks = [descriptions[name]["Mask"] for name in design if "comp_cor" in name]
        assert masks.count("WM") == 5
        assert 1 <= masks.count("CSF") <= 5
        assert "combined" not in masks
        assert design.shape[1] == 12 + len(masks) + table.filter(like="cosine").shape[1]
    else:
        assert design.shape[1] == {"18P": 18, "36P": 36}[strategy]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_real_table_of_fmriprep_1_1_is_refused(data, root, process, strategy):
    save_run_with_real_table(root, data / "fmriprep/v1.1.4_ds001734")
    _, printed = process("-p", strategy, "--min-dof", 1, code=65)
    assert "fMRIPrep 1.1" in printed


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_real_table_of_30_rows_is_read_and_its_run_excluded(data, root, process, strategy):
    save_run_with_real_table(root, data / "fmriprep/v21_nilearn_30rows")
    _, printed = process("-p", strategy, "--min-dof", 1)
    assert "Excluded" in printed
