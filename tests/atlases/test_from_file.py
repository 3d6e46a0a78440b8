"""Atlases that are files."""

import nibabel as nb
import numpy as np

from fairconn.atlases.from_file import read_atlas_file
from tests import scans
from tests.io.helpers import refused


def read_annot_pair(folder, left_codes, right_codes):
    """Write and read two hemispheres that share one table: unknown, a and b."""
    colours = np.array([[1, 1, 1, 0], [2, 2, 2, 0], [3, 3, 3, 0]])
    nb.freesurfer.write_annot(folder / "lh.toy.annot", np.array(left_codes), colours, ["unknown", "a", "b"])
    nb.freesurfer.write_annot(folder / "rh.toy.annot", np.array(right_codes), colours, ["unknown", "a", "b"])
    return read_atlas_file(folder / "lh.toy.annot")


def test_a_name_on_both_sides_is_two_regions(tmp_path):
    atlas = read_annot_pair(tmp_path, [0, 1, 2], [2, 1, 0])
    assert atlas.names == ["L_a", "L_b", "R_a", "R_b"]
    assert list(atlas.surfaces["L"]) == [0, 1, 2]
    assert list(atlas.surfaces["R"]) == [4, 3, 0]


def test_a_table_of_the_whole_brain_keeps_its_names(tmp_path):
    atlas = read_annot_pair(tmp_path, [0, 1, 1], [2, 2, 0])
    assert atlas.names == ["a", "b"]
    assert list(atlas.surfaces["L"]) == [0, 1, 1]
    assert list(atlas.surfaces["R"]) == [2, 2, 0]


def test_a_real_pair_of_label_gii_files(data):
    atlas = read_atlas_file(data / "atlases/schaefer_fsLR32k/lh.Schaefer2018_300Parcels_7Networks_order.label.gii")
    assert len(atlas.names) == 300
    assert atlas.surfaces["R"].max() == 300


def test_a_table_that_links_to_nothing_does_not_leave_the_regions_unnamed(tmp_path):
    image = scans.save_volume(tmp_path / "toy.nii.gz", scans.LABELS)
    (tmp_path / "toy.tsv").symlink_to("annex/gone")
    with refused("toy.tsv is a link to annex/gone"):
        read_atlas_file(image)
