"""A real dtseries, against what nibabel reads from it."""

import shutil

import nibabel as nb
import numpy as np
import pytest

from tests.helpers import one, read_tsv
from tests.io.helpers import UNTOUCHED

MESH_SIZE = 32492


@pytest.fixture
def dtseries(data, root, real_atlases):
    """The real image, which is also copied into INPUT."""
    source = one(data / "bold", "*dtseries.nii")
    (root / "sub-01/func").mkdir(parents=True)
    shutil.copy(source, root / "sub-01/func")
    return nb.load(source)


def members_of_regions(dlabel_path, grayordinates):
    """For each of Schaefer's parcels and each subcortical structure, a mask over the grayordinates."""
    dlabel = nb.Nifti2Image.from_filename(dlabel_path)  # the CIFTI loader refuses this file's zooms
    label_table = dlabel.header.extensions[0].get_content().get_axis(0).label[0]
    first_vertex = np.where(grayordinates.name == "CIFTI_STRUCTURE_CORTEX_RIGHT", MESH_SIZE, 0)
    codes = dlabel.get_fdata().ravel()[first_vertex + grayordinates.vertex]

    members = {}
    for code in range(1, 401):
        name, _ = label_table[code]
        members[name] = grayordinates.surface_mask & (codes == code)
    for structure in set(grayordinates.name[grayordinates.volume_mask]):
        members[structure.removeprefix("CIFTI_STRUCTURE_")] = grayordinates.name == structure
    return members


@pytest.mark.slow
def test_the_means_of_a_real_dtseries(data, dtseries, process):
    out, _ = process(*UNTOUCHED, "--atlases", "Schaefer400x17+Sub19")
    series = read_tsv(one(out, "*Sub19_stat-mean_timeseries.tsv"))

    values = dtseries.get_fdata()
    varies = np.ptp(values, axis=0) > 0
    dlabel = one(data / "atlases/schaefer_fsLR32k", "*400Parcels_17*")
    members = members_of_regions(dlabel, dtseries.header.get_axis(1))
    assert set(series) == set(members)
    for name, inside in members.items():
        covered = inside & varies
        if covered.sum() >= inside.sum() / 2:
            np.testing.assert_allclose(series[name], values[:, covered].mean(axis=1), rtol=1e-9)
        else:
            assert series[name].isna().all()


@pytest.mark.slow
def test_a_dlabels_voxels_are_matched_by_position(data, dtseries, process):
    # The file orders its voxels otherwise than the data, and the built-in atlas comes from a volume.
    dlabel = one(data / "atlases/tian", "*.dlabel.nii")
    out, _ = process(*UNTOUCHED, "--atlases", "Schaefer400x17+TianS1", dlabel)
    built_in = read_tsv(one(out, "*x17TianS1_stat-mean_timeseries.tsv"))
    from_file = read_tsv(one(out, "*SubcortexS1_stat-mean_timeseries.tsv"))
    np.testing.assert_allclose(built_in, from_file[built_in.columns])


@pytest.mark.slow
def test_a_smoothed_dtseries_is_like_the_real_one_but_smoother(dtseries, process):
    out, _ = process(*UNTOUCHED, "--atlases", "Schaefer400x17+Sub19", "--write-dense", "--smoothing", 4)
    frame = dtseries.get_fdata()[0]
    smoothed = nb.load(one(out, "*Smoothed_bold.dtseries.nii")).get_fdata()[0]
    assert 0.5 < np.corrcoef(smoothed, frame)[0, 1] < 0.999
    assert np.diff(smoothed).std() < np.diff(frame).std()
