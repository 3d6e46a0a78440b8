"""Atlases by name and by file: what is loaded, and where it puts the regions in real spaces."""

import numpy as np
import pytest

from fairconn import atlases
from fairconn.atlases import geometry
from tests import scans
from tests.helpers import matrix, one, read_tsv
from tests.io.helpers import UNTOUCHED, keeping_size_and_time

CORRECTED_NAMES = "atlases/schaefer_labels_cbig/Schaefer2018_400Parcels_17Networks_order_FSLMNI152_2mm.Centroid_RAS.csv"


def test_an_atlas_image_that_is_edited_is_read_again(tmp_path):
    labels = np.arange(8, dtype=np.int16).reshape(2, 2, 2)
    path = scans.save_volume(tmp_path / "atlas.nii", labels)
    np.testing.assert_array_equal(atlases.load_layer(str(path)).volume, labels)
    with keeping_size_and_time(path):
        scans.save_volume(path, labels[::-1])
    np.testing.assert_array_equal(atlases.load_layer(str(path)).volume, labels[::-1])


def test_an_atlas_table_that_is_edited_is_read_again(tmp_path):
    image = scans.save_atlas(tmp_path)
    table = one(tmp_path, "*.tsv")
    assert atlases.load_layer(str(image)).names[0] == "Toy1"
    with keeping_size_and_time(table):
        table.write_text(table.read_text().replace("Toy1", "New1"))
    assert atlases.load_layer(str(image)).names[0] == "New1"


@pytest.mark.slow
def test_a_parcel_has_one_name_and_place_in_every_space(real_atlases):
    reference = atlases.load_layer("Schaefer400x7", "MNI152NLin6Asym")
    for space in ("MNI152NLin2009cAsym", "fsLR", "fsaverage5"):
        assert atlases.load_layer("Schaefer400x7", space).names == reference.names
    for space in ("MNI152NLin2009cAsym", "fsLR"):
        centres = geometry.centres(atlases.load_layer("Schaefer400x7", space))
        assert np.linalg.norm(centres - geometry.centres(reference), axis=1).max() < 12


@pytest.mark.slow
@pytest.mark.parametrize("x_direction", [1, -1], ids=["RAS", "LAS"])
def test_left_is_left_on_the_real_schaefer_and_19(data, root, process, real_atlases, x_direction):
    affine = np.diag([4.0 * x_direction, 4, 4, 1])
    affine[:3, 3] = [-90 * x_direction, -126, -72]
    on_left = affine[0, 0] * np.arange(46) + affine[0, 3] < 0
    # Only the left hemisphere shares a signal.
    rng = np.random.default_rng(0)
    bold = 1000 + rng.standard_normal((46, 55, 46, 180), np.float32)
    bold[on_left] += 5 * rng.standard_normal(180, np.float32)
    confounds = read_tsv(one(data / "fmriprep/v20.2.0_ds005346", "*.tsv"))
    scans.save_run(root, bold.round().astype(np.int16), confounds, affine=affine)

    out, _ = process("--atlases", "Schaefer400x17+Sub19")
    correlations = matrix(out)
    assert len(correlations) == 419
    rows = (data / CORRECTED_NAMES).read_text().splitlines()[1:]
    assert list(correlations.index[:400]) == [row.split(",")[1] for row in rows]

    with_seed = correlations["17Networks_LH_VisCent_ExStr_1"]
    assert with_seed.filter(regex="_LH_|_LEFT").min() > 0.8
    assert with_seed.filter(regex="_RH_|_RIGHT").abs().median() < 0.25
    assert abs(with_seed["PUTAMEN_RIGHT"]) < 0.6


def test_own_aseg_completes_gifti_data(root, process, real_atlases):
    bold, _ = scans.make_run(n_frames=20, spikes=())
    scans.save_run(root, bold, confounds=None, space="space-T1w")
    aseg = np.zeros(scans.LABELS.shape, np.int16)
    aseg[scans.LABELS == 1] = 10  # FreeSurfer's left thalamus
    aseg[scans.LABELS == 5] = 49  # and its right
    scans.save_volume(root / "sub-01/anat/sub-01_desc-aseg_dseg.nii.gz", aseg)
    rng = np.random.default_rng(0)
    for hemisphere in ("L", "R"):
        name = f"sub-01_task-rest_hemi-{hemisphere}_space-fsaverage5_bold.func.gii"
        scans.save_gifti(root / "sub-01/func" / name, 100 + rng.random((10242, 20)))

    out, _ = process(*UNTOUCHED, "--atlases", "Schaefer100x7+aseg")
    series = read_tsv(one(out, "*_timeseries.tsv"))
    np.testing.assert_allclose(series[["THALAMUS_LEFT", "THALAMUS_RIGHT"]], scans.parcel_means(bold)[:, [0, 4]])
    assert series.shape[1] == 100 + 19
    assert series.notna().all().sum() == 100 + 2

    _, printed = process("--atlases", "Schaefer100x7+Sub19", code=65)
    assert "--atlases Schaefer100x7" in printed
