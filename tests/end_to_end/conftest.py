"""The simulated people, for the tests that run the group level."""

import pytest

from tests import scans
from tests.end_to_end.oracles import by_id


@pytest.fixture
def people(cohort):
    return by_id(cohort)


@pytest.fixture
def target(people):
    return people["signal"].to_numpy()


@pytest.fixture
def phenotypes(tmp_path):
    """Save a changed table of people, and give the flags that read it."""

    def phenotypes(people):
        table = people.reset_index(drop="participant_id" in people.columns)
        return "--phenotypes", scans.save_table(tmp_path / "people.tsv", table)

    return phenotypes
