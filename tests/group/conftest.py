from itertools import count

import pytest

from fairconn.settings.simulation import Scans, Simulation
from fairconn.simulation.cohort import simulate_cohort
from fairconn.simulation.dataset import write_dataset
from tests.helpers import run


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


@pytest.fixture
def study(dataset, tmp_path):
    """Run a quick group level on the cohort. Returns the analysis's folder, and what was printed."""
    numbers = count()

    def study(*flags, code=0, out=None, root=dataset):
        out = out or tmp_path / f"out{next(numbers)}"
        defaults = {"--targets": ["signal", "gap"], "--repeats": [1], "--folds": [4], "--permutations": [0]}
        if "--predictions" in flags or "--apply-model" in flags or "--config" in flags:
            defaults = {}
        if root == dataset and not {"--connectomes", "--timeseries", "--predictions"} & set(flags):
            defaults["--connectomes"] = [dataset / "connectomes.npz"]
        more = [word for flag, values in defaults.items() if flag not in flags for word in (flag, *values)]
        return out / "group/main", run(root, out, "group", *flags, *more, code=code)

    return study
