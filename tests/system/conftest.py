import pytest

from tests.helpers import ROOT, fairconn

EXAMPLE = ROOT / "bids_examples/simulated"


@pytest.fixture(scope="session")
def participant_flags():
    return "participant", "--atlases", EXAMPLE / "atlas-Simulated_dseg.nii.gz"


@pytest.fixture(scope="session")
def processed(tmp_path_factory, participant_flags):
    """The example cohort's participant level, undisturbed."""
    out = tmp_path_factory.mktemp("processed")
    fairconn(EXAMPLE, out, *participant_flags)
    return out
