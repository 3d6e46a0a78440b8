"""Atlases that are files."""

import shutil

import nibabel as nb
import numpy as np
import pytest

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


def save_names(path, names):
    return scans.save_table(path, {"index": range(1, 9), "name": names})


def test_a_siblings_table_does_not_name_the_regions(tmp_path):
    image = scans.save_volume(tmp_path / "atlas-Toy_desc-7Networks_dseg.nii.gz", scans.LABELS)
    save_names(tmp_path / "atlas-Toy_desc-17Networks_dseg.tsv", list("abcdefgh"))
    assert read_atlas_file(image).names == list("12345678")


def test_a_table_is_inherited_as_in_templateflows_folders(tmp_path):
    image = scans.save_volume(tmp_path / "tpl-X_res-02_atlas-Toy_desc-7Networks_dseg.nii.gz", scans.LABELS)
    for name in ("tpl-X", "tpl-X_atlas-Other", "tpl-X_atlas-Toy_desc-17Networks"):
        save_names(tmp_path / f"{name}_dseg.tsv", list("stuvwxyz"))
    assert read_atlas_file(image).names == list("12345678")

    save_names(tmp_path / "tpl-X_atlas-Toy_dseg.tsv", list("ijklmnop"))
    assert read_atlas_file(image).names == list("ijklmnop")
    save_names(tmp_path / "tpl-X_atlas-Toy_desc-7Networks_dseg.tsv", list("abcdefgh"))
    assert read_atlas_file(image).names == list("abcdefgh")


def test_a_real_templateflow_atlas_finds_its_table(data):
    folder = data / "templateflow/tpl-MNI152NLin2009cAsym"
    (image,) = folder.glob("*res-02_atlas-Schaefer2018_desc-400Parcels7Networks_dseg.nii.gz")
    assert read_atlas_file(image).names[0] == "7Networks_LH_Vis_1"


def test_a_table_as_r_quotes_it(tmp_path):
    image = scans.save_volume(tmp_path / "toy.nii.gz", scans.LABELS)
    rows = ['"index"\t"name"', *(f'"{code}"\t"area {code}"' for code in range(1, 9))]
    (tmp_path / "toy.tsv").write_text("\r\n".join(rows))
    assert read_atlas_file(image).names == [f"area {code}" for code in range(1, 9)]


@pytest.mark.parametrize("column", ["cifti_label", "label_7network"])
def test_xcpds_dlabel_takes_its_names_from_the_table(tmp_path, column):
    image = scans.save_dlabel(tmp_path).rename(tmp_path / "atlas-Toy_space-fsLR_den-91k_dseg.dlabel.nii")
    table = {"index": range(1, 9), "label": list("abcdefgh"), column: [f"P{code}" for code in range(8, 0, -1)]}
    scans.save_table(tmp_path / "atlas-Toy_dseg.tsv", table)
    assert read_atlas_file(image).names == list("hgfedcba")

    save_names(tmp_path / "atlas-Toy_dseg.tsv", list("abcdefgh"))
    assert read_atlas_file(image).names == [f"P{code}" for code in range(1, 9)]


@pytest.mark.parametrize(
    ("left", "right"), [("7Networks_LH_Vis_", "7Networks_RH_Vis_"), ("Left-", "Right-"), ("area_L_", "area_R_")]
)
def test_swapped_sides_are_refused(tmp_path, left, right):
    names = [f"{side}{number}" for side in (left, right) for number in range(4)]
    save_names(tmp_path / "toy.tsv", names)
    assert read_atlas_file(scans.save_volume(tmp_path / "toy.nii", scans.LABELS)).names == names

    with refused("names left lie on the right"):
        read_atlas_file(scans.save_volume(tmp_path / "toy.nii", scans.LABELS[::-1]))
    # Stored the other way round, with an affine that says so, it is the same atlas.
    flipped = np.diag([-1, 1, 1, 1]) @ scans.AFFINE
    assert read_atlas_file(scans.save_volume(tmp_path / "toy.nii", scans.LABELS[::-1], flipped)).names == names


def test_hemisphere_files_under_each_others_names_are_refused(data, tmp_path):
    for side, other in (("lh", "rh"), ("rh", "lh")):
        source = data / f"atlases/schaefer_fsaverage5/{side}.Schaefer2018_100Parcels_7Networks_order.annot"
        shutil.copyfile(source, tmp_path / f"{other}.toy.annot")
    with refused("names left lie on the right"):
        read_atlas_file(tmp_path / "lh.toy.annot")


def test_no_real_atlas_is_taken_for_mirrored(data):
    images = [*data.glob("atlases/*/*.dlabel.nii"), *data.glob("atlases/*/atlas-*_dseg.nii.gz")]
    assert len(images) > 8
    for image in images:
        assert len(read_atlas_file(image).names) > 10


def test_a_table_in_the_images_place_is_not_called_damaged(tmp_path):
    with refused("is not named as an atlas's image is"):
        read_atlas_file(save_names(tmp_path / "toy.tsv", list("abcdefgh")))
