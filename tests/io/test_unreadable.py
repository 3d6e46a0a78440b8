"""Every reader names an input that it cannot open, and says why."""

import os
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from fairconn import atlases
from fairconn.io.confounds import read_confounds
from fairconn.io.connectomes.arrays import list_members, read_array
from fairconn.io.files import read_json
from fairconn.io.images import open_bold
from fairconn.io.images.nifti import read_volume
from fairconn.io.series import read_series
from tests.io.helpers import refused

NOBODY = 65534
READERS = {
    "matrix.tsv": read_array,
    "matrix.npy": read_array,
    "matrix.mat": read_array,
    "matrix.pconn.nii": read_array,
    "cohort.npz": list_members,
    "member.npz": lambda path: read_array(path, "person"),
    "sidecar.json": read_json,
    "series.tsv": read_series,
    "series.npz": read_series,
    "confounds.tsv": lambda path: read_confounds([path]),
    "bold.nii.gz": lambda path: open_bold([path]),
    "bold.dtseries.nii": lambda path: open_bold([path]),
    "bold.func.gii": lambda path: open_bold([path, path]),
    "mask.nii.gz": read_volume,
    "atlas.nii.gz": lambda path: atlases.load_layer(*atlases.layer_names(str(path))),
}


@contextmanager
def as_ordinary_user():
    """Root may read any file, and tests in a container often run as root."""
    user = os.geteuid()
    if user == 0:
        os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.fixture
def open_folder():
    """A folder that every user may enter, which pytest's own is not."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.mark.parametrize("name", READERS)
def test_a_folder_is_named(tmp_path, name):
    path = tmp_path / name
    path.mkdir()
    with refused(f"^{re.escape(str(path))} is a folder"):
        READERS[name](path)


@pytest.mark.parametrize("name", READERS)
def test_a_link_to_nothing_is_named(tmp_path, name):
    path = tmp_path / name
    path.symlink_to("annex/gone")
    with refused(f"^{re.escape(str(path))} is a link to annex/gone, which does not exist"):
        READERS[name](path)


@pytest.mark.parametrize("name", READERS)
def test_a_forbidden_file_is_named(open_folder, name):
    import scipy.io  # noqa: F401  (another user may not be able to import it)

    path = open_folder / name
    path.write_text("some content")
    path.chmod(0)
    with refused(f"^{re.escape(str(path))} cannot be read: permission denied"), as_ordinary_user():
        READERS[name](path)
