import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", NIPYPE_NO_ET="1")

import pytest
from hypothesis import settings

from tests.helpers import SHARED_DATA, need

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The real data and outside results, which are not part of the repository."""
    need(SHARED_DATA.is_dir(), f"the real data are not in {SHARED_DATA}")
    return SHARED_DATA
