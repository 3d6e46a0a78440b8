"""Real volumes and masks, against nibabel and nilearn."""

import shutil

import nibabel as nb
import numpy as np
import pytest
from nilearn.image import resample_to_img

from tests import scans
from tests.helpers import one, read_tsv
from tests.io.helpers import UNTOUCHED


def test_the_means_of_a_real_oblique_and_scaled_volume(data, root, process):
    source = one(data / "bold", "*volreg.nii.gz")
    atlas = one(data / "bold", "*parc.nii.gz")
    (root / "sub-01/func").mkdir(parents=True)
    shutil.copy(source, root / "sub-01/func/sub-01_task-localizer_desc-preproc_bold.nii.gz")

    out, _ = process(*UNTOUCHED, "--atlases", atlas, "--min-coverage", 0)
    expected = scans.parcel_means(nb.load(source).get_fdata(), nb.load(atlas).get_fdata())
    np.testing.assert_allclose(read_tsv(one(out, "*_timeseries.tsv")), expected, rtol=1e-9)


@pytest.mark.slow
def test_an_image_off_the_atlass_grid_with_its_real_mask(data, root, process, real_atlases):
    mask = nb.load(one(data / "fmriprep/mask_native_res", "*.gz"))
    bold = 100 + np.random.default_rng(0).standard_normal((*mask.shape, 12), np.float32)
    path = scans.save_run(root, bold, confounds=None, space="space-MNI152NLin2009cAsym", affine=mask.affine)
    shutil.copy(mask.get_filename(), path.with_name(path.name.replace("preproc_bold", "brain_mask")))
    out, _ = process(*UNTOUCHED, "--atlases", "Schaefer200x7+TianS2", "--min-coverage", 0)
    series = read_tsv(one(out, "*_timeseries.tsv"))

    # A hair's shift settles the ties that a 3 mm grid has on a 2 mm one.
    shifted_affine = mask.affine.copy()
    shifted_affine[:3, 3] += 2e-4
    grid = nb.Nifti1Image(mask.get_fdata(), shifted_affine)
    atlas = one(data / "templateflow/tpl-MNI152NLin2009cAsym", "*res-02*200Parcels7*")
    labels = resample_to_img(atlas, grid, "nearest").get_fdata() * mask.get_fdata()
    assert series.shape[1] == 200 + 32
    np.testing.assert_allclose(series.iloc[:, :200], scans.parcel_means(bold, labels), rtol=1e-9)
