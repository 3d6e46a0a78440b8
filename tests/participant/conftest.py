import shutil
from itertools import count

import pytest

from tests import scans
from tests.helpers import run


@pytest.fixture
def process(tmp_path):
    """Run the participant level on tmp_path/in with the toy atlas. Returns a new OUTPUT, and what was printed."""
    numbers, atlas = count(), scans.save_atlas(tmp_path / "atlas")

    def process(*flags, code=0):
        out = tmp_path / f"out{next(numbers)}"
        chosen = [] if "--atlases" in flags else ["--atlases", atlas]
        return out, run(tmp_path / "in", out, "participant", *flags, *chosen, code=code)

    return process


@pytest.fixture
def root(tmp_path):
    return tmp_path / "in"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRCONN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "templateflow"))


@pytest.fixture
def real_atlases(data, tmp_path, monkeypatch, empty_cache):
    """A cache that holds the real atlases."""
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(data / "templateflow"))
    places = {
        "schaefer_fsLR32k": "cbig/HCP/fslr32k/cifti",
        "schaefer_fsaverage5": "cbig/FreeSurfer5.3/fsaverage5/label",
        "tian": "tian",
    }
    for source, place in places.items():
        shutil.copytree(data / "atlases" / source, tmp_path / "cache" / place, copy_function=shutil.copyfile)
    return tmp_path / "cache"
