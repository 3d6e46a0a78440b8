import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", NIPYPE_NO_ET="1")

import shutil
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings

from fairconn.settings.simulation import Scans, Simulation
from fairconn.simulation.cohort import simulate_cohort
from fairconn.simulation.dataset import write_dataset
from tests import scans
from tests.helpers import EXAMPLE, SHARED_DATA, fairconn, need, run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The real data and outside results, which are not part of the repository."""
    need(SHARED_DATA.is_dir(), f"the real data are not in {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture(scope="session")
def cohort():
    return simulate_cohort(Simulation(people=160, regions=20))


@pytest.fixture(scope="session")
def edges(cohort):
    return cohort.edges()


@pytest.fixture(scope="session")
def dataset(cohort, tmp_path_factory):
    """The cohort on disk: participants.tsv, connectomes.npz and an atlas."""
    folder = tmp_path_factory.mktemp("dataset")
    write_dataset(folder, cohort, Scans(data="connectomes"))
    return folder


def _has_a_site(flags):
    if "--phenotypes" not in flags:
        return True
    table = Path(flags[flags.index("--phenotypes") + 1])
    return table.is_file() and b"\tsite\t" in table.read_bytes().replace(b",", b"\t")


@pytest.fixture
def study(dataset, tmp_path):
    """Run a quick group level on the cohort. Returns the analysis's folder, and what was printed.

    The cohort's family and site are used only where the flags name them, and lookalikes are not sought. With
    `plain=False` the defaults hold.
    """
    numbers = count()

    def study(*flags, code=0, out=None, root=dataset, plain=True):
        out = out or tmp_path / f"out{next(numbers)}"
        defaults = {"--targets": ["signal", "gap"], "--repeats": [1], "--folds": [4], "--permutations": [0]}
        if "--predictions" in flags or "--apply-model" in flags or "--config" in flags:
            defaults = {}
        if "--fold-columns" in flags:
            defaults.pop("--folds", None)
        if root == dataset and not {"--connectomes", "--timeseries", "--predictions"} & set(flags):
            defaults["--connectomes"] = [dataset / "connectomes.npz"]
        if plain and root == dataset and "--config" not in flags:
            defaults["--families"] = ["none"]
            if "--predictions" not in flags:
                defaults["--lookalikes"] = ["unrelated"]
            if "site" not in flags and _has_a_site(flags):
                defaults["--unadjusted"] = ["site"]
        more = [word for flag, values in defaults.items() if flag not in flags for word in (flag, *values)]
        return out / "group/main", run(root, out, "group", *flags, *more, code=code)

    return study


@pytest.fixture
def process(tmp_path):
    """Run the participant level on tmp_path/in with the toy atlas. Returns a new OUTPUT, and what was printed."""
    numbers = count()
    atlas = scans.save_atlas(tmp_path / "atlas")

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


@pytest.fixture(scope="session")
def participant_flags():
    return "participant", "--atlases", EXAMPLE / "atlas-Simulated_dseg.nii.gz"


@pytest.fixture(scope="session")
def processed(tmp_path_factory, participant_flags):
    """The example cohort's participant level, undisturbed."""
    out = tmp_path_factory.mktemp("processed")
    fairconn(EXAMPLE, out, *participant_flags)
    return out
