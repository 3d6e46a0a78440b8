"""Pairs of GIFTI files, real and simulated."""

import nibabel as nb
import numpy as np
import pytest

from fairconn.io.images import open_bold
from fairconn.io.images.base import Frames
from tests import scans
from tests.helpers import fairconn, matrix


def test_a_written_pair_is_what_nibabel_reads(tmp_path):
    left = scans.save_gifti(tmp_path / "left.func.gii", np.zeros((4, 2)))
    right = scans.save_gifti(tmp_path / "right.func.gii", np.zeros((6, 2)))
    values = np.random.default_rng(0).random((3, 10), np.float32)
    written = [tmp_path / "new_left.func.gii", tmp_path / "new_right.func.gii"]

    open_bold([left, right]).write(written, Frames(3, lambda number: values[number]), 2.0)
    np.testing.assert_array_equal(nb.load(written[0]).agg_data().T, values[:, :4])
    np.testing.assert_array_equal(nb.load(written[1]).agg_data().T, values[:, 4:])


@pytest.mark.slow
def test_leipzig_networks_are_stronger_within(data, tmp_path):
    dataset = data / "bold/leipzig_rest"
    atlas = data / "atlases/schaefer_fsaverage5/lh.Schaefer2018_400Parcels_7Networks_order.annot"
    flags = ("participant", "--atlases", atlas, "--nuisance-regressors", "none")
    assert "--dvars-thresh 0" in fairconn(dataset, tmp_path / "refused", *flags, code=65)
    fairconn(dataset, tmp_path / "out", *flags, "--dvars-thresh", 0)

    table = matrix(tmp_path / "out")
    assert table.shape == (400, 400)
    networks = table.index.str.split("_").str[2].to_numpy(str)
    same_network = networks[:, np.newaxis] == networks
    within = table.to_numpy()[same_network & ~np.eye(400, dtype=bool)]
    between = table.to_numpy()[~same_network]
    assert np.nanmean(within) > np.nanmean(between) + 0.1
