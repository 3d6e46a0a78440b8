"""The listings of real datasets, rebuilt as empty files, are handled or refused by name."""

import pytest

from fairconn.io.layouts import dataset_root, find_scans, list_participants
from fairconn.settings.common import Selection
from fairconn.settings.participant import Images
from fairconn.study.participant.choice import choose
from tests.io.helpers import refused


def scans_in_listing(data, folder, listing):
    """Make a listing's files, and find the first participant's scans."""
    for name in (data / "listings" / f"{listing}.txt").read_text().split():
        path = folder / name
        if "." in name.rpartition("/")[2]:  # the rest are folders
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    for name in ("derivatives", "ds000001-fmriprep"):
        if (folder / name).exists():
            folder = folder / name
            break
    root = dataset_root(folder)
    return find_scans(root, list_participants(root, Selection())[0])


def chosen_spaces(scans):
    return [choose(scan, "Schaefer400x17", Images(), {}, False).image.space for scan in scans if scan.images]


@pytest.mark.parametrize(
    ("listing", "n_scans", "space"),
    [
        ("fmriprep-ci_ds005_outputs", 2, "fsaverage5"),
        ("fmriprep-ci_ds005_partial_outputs", 1, "fsLR"),
        ("fmriprep-ci_ds054_outputs", 2, "MNI152NLin2009cAsym"),
        ("fmriprep-ci_ds210_outputs", 1, "MNI152NLin2009cAsym"),
        ("fmriprep-v1.5.3_srndna", 9, "MNI152NLin6Asym"),
        ("fmriprep-v20.2.0_ds005346", 3, "MNI152NLin2009cAsym"),
        ("fmriprep-v20.2.0rc0_ds000001", 3, "MNI152NLin2009cAsym"),
        ("fmriprep-v21.0.2_ds002748", 1, "fsLR"),
        ("fmriprep-v23.2.0_ds005239", 19, "fsaverage"),
        ("fmriprep-v25.2.4_abide", 1, "MNI152NLin2009cAsym"),
        ("hcp-ya_100307", 4, "fsLR"),
    ],
)
def test_each_scan_is_found_with_its_confounds(data, tmp_path, listing, n_scans, space):
    scans = scans_in_listing(data, tmp_path, listing)
    spaces = chosen_spaces(scans)
    assert len(spaces) == n_scans
    assert spaces[-1] == space
    assert all(scan.confounds for scan in scans if scan.images)


@pytest.mark.parametrize(
    ("listing", "problem"),
    [("fmriprep-v1.1.4_ds001734", "fMRIPrep 1.1 or earlier"), ("fmriprep-v23.2.0_ds003752_minimal", "--level full")],
)
def test_a_dataset_without_usable_images_says_why(data, tmp_path, listing, problem):
    scans = scans_in_listing(data, tmp_path, listing)
    assert not any(scan.images for scan in scans)
    assert problem in scans[0].problem


@pytest.mark.parametrize(
    ("listing", "space"),
    [("fmriprep-v23.1.2_ds005639", "T1w"), ("nibabies-ci_bcp_full_outputs", r"MNIInfant\+1")],
)
def test_a_space_without_the_atlas_is_named(data, tmp_path, listing, space):
    scans = scans_in_listing(data, tmp_path, listing)
    with refused(f"it exists in .*{space}"):
        chosen_spaces(scans)
