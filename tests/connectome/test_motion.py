"""Framewise displacement (FD), against FSL, fMRIPrep and geometry."""

import numpy as np
import pytest

from fairconn.connectome.motion import jenkinson_fd, power_fd
from tests.helpers import one, read_tsv
from tests.scans import MOTION


@pytest.fixture
def fmriprep(data):
    return read_tsv(one(data / "motion", "*motion_timeseries.tsv"))


def assert_jenkinson_fd_agrees(parameters, expected):
    """The parameters lack the centre of rotation, so the agreement cannot be exact."""
    fd = jenkinson_fd(parameters)[1:]
    assert np.corrcoef(fd, expected)[0, 1] > 0.99
    assert fd.mean() == pytest.approx(np.mean(expected), rel=0.05)


def test_power_fd_is_fmripreps(fmriprep):
    fd = power_fd(fmriprep[MOTION].to_numpy())

    np.testing.assert_allclose(fd[1:], fmriprep["framewise_displacement"][1:], atol=1e-6)


def test_jenkinson_fd_agrees_with_fmriprep(fmriprep):
    assert_jenkinson_fd_agrees(fmriprep[MOTION].to_numpy(), fmriprep["rmsd"][1:])


def test_jenkinson_fd_agrees_with_fsl(data):
    rotations, translations = np.hsplit(np.loadtxt(one(data / "motion", "*.par")), 2)

    assert_jenkinson_fd_agrees(np.hstack([translations, rotations]), np.loadtxt(one(data / "motion", "*rel.rms")))


def test_jenkinson_fd_of_a_turn_and_of_a_step():
    at_rest = [0, 0, 0, 0, 0, 0]
    turned = [0, 0, 0, 0, 0.01, 0]
    moved = [3, 4, 0, 0, 0.01, 0]

    fd = jenkinson_fd(np.array([at_rest, turned, moved]))

    np.testing.assert_allclose(fd, [0, 80 * np.sqrt(4 * (1 - np.cos(0.01)) / 5), 5])
