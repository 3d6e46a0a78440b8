"""The stage nodes alone, in a lab's own Node."""

import json
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest

from fairconn.interfaces.censor import Censor
from fairconn.interfaces.connect import Connect
from fairconn.interfaces.denoise import Denoise, DenoiseImage
from fairconn.settings.participant import Denoising
from tests import scans
from tests.helpers import read_tsv

from nipype import Node  # isort: skip

UNFILTERED = Denoising(disable_bandpass_filter=True, detrend=False)
SERIES = np.random.default_rng(0).standard_normal((200, 3))


@pytest.fixture
def series_file(tmp_path):
    return scans.save_table(tmp_path / "series.tsv", dict(zip("abc", SERIES.T, strict=True)))


def run_node(interface, tmp_path):
    return Node(interface, "node", base_dir=tmp_path).run().outputs


def test_denoise_takes_a_labs_own_series(tmp_path, series_file):
    denoise = Denoise(series_files=series_file, repetition_time=2, strategy="none", denoising=UNFILTERED, dummy_scans=5)
    (cleaned_file,) = run_node(denoise, tmp_path).timeseries_files
    np.testing.assert_allclose(read_tsv(cleaned_file), SERIES[5:] - SERIES[5:].mean(axis=0), atol=1e-12)


def test_an_excluded_run_passes_through_without_files(tmp_path, series_file):
    outputs = run_node(Denoise(series_files=series_file, repetition_time=2, exclusion="too restless"), tmp_path)
    assert outputs.exclusion == "too restless"
    assert outputs.timeseries_files == []


def test_a_mask_of_another_length_is_a_failure_that_is_given_as_data(tmp_path, series_file):
    outliers_file = scans.save_table(tmp_path / "outliers.tsv", {"denoising": [0] * 195})
    with pytest.raises(RuntimeError):
        run_node(Denoise(series_files=series_file, repetition_time=2, outliers_file=outliers_file), tmp_path)
    failure = json.loads((tmp_path / "node/failure.json").read_text())
    assert "195 rows for 200 frames" in failure["message"]
    assert failure["exit_code"] == 65


def test_a_node_whose_cached_file_is_gone_runs_again(tmp_path):
    confounds_file = scans.save_table(tmp_path / "confounds.tsv", scans.make_run(spikes=[50])[1])
    Path(run_node(Censor(confounds_files=confounds_file, repetition_time=2), tmp_path).outliers_file).unlink()
    outputs = run_node(Censor(confounds_files=confounds_file, repetition_time=2), tmp_path)
    assert list(np.flatnonzero(read_tsv(outputs.outliers_file)["denoising"])) == [49, 50, 51, 52]


def test_connect_correlates_the_columns(tmp_path, series_file):
    (matrix_file,) = run_node(Connect(timeseries_files=series_file), tmp_path).matrix_files
    np.testing.assert_allclose(read_tsv(matrix_file, index_col="Node"), np.corrcoef(SERIES.T), atol=1e-6)


def test_a_denoised_image_is_written_where_it_is_asked_for(tmp_path):
    bold, _ = scans.make_run()
    inside = scans.LABELS > 0
    denoise_image = DenoiseImage(
        bold_files=scans.save_volume(tmp_path / "bold.nii.gz", bold),
        mask_file=scans.save_volume(tmp_path / "mask.nii.gz", inside.astype(np.uint8)),
        out_files=[str(tmp_path / "cleaned.nii.gz")],
        repetition_time=2,
        denoising=UNFILTERED,
    )
    run_node(denoise_image, tmp_path)
    demeaned = bold - bold.mean(axis=-1, keepdims=True, dtype=float)
    np.testing.assert_allclose(nb.load(tmp_path / "cleaned.nii.gz").get_fdata()[inside], demeaned[inside], atol=1e-3)
