"""Censoring, against its rules written out frame by frame."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairconn.connectome.censoring import censor_frames, censor_run
from fairconn.connectome.confounds import Confounds
from fairconn.settings.participant import Censoring
from tests import naive, scans
from tests.helpers import matrix

# Runs are long and spikes are few. Otherwise the rule on short stretches censors whatever the window leaves, and
# hides a window of the wrong length.
N_FRAMES = 60
frames = st.integers(0, N_FRAMES - 1)
spikes = st.lists(frames, max_size=3)


def trace(spikes, threshold):
    """A trace that lies exactly on its threshold, which flags nothing, and just over it at the spikes."""
    values = np.full(N_FRAMES, float(threshold))
    values[spikes] *= 1.01
    return values


def censored_frames(mask):
    return np.flatnonzero(mask).tolist()


@given(fd_spikes=spikes, dvars_spikes=spikes)
def test_the_mask_follows_the_rules(fd_spikes, dvars_spikes):
    fd = trace(fd_spikes, 0.3)
    dvars = trace(dvars_spikes, 50)

    reasons = censor_frames(fd, dvars, Censoring(dvars_thresh=50))

    np.testing.assert_array_equal(~reasons["denoising"], naive.kept_frames(fd, dvars))


@given(fd_spikes=spikes, dvars_spikes=spikes, before=st.integers(0, 4), after=st.integers(0, 4))
def test_any_window_is_censored_to_its_last_frame(fd_spikes, dvars_spikes, before, after):
    settings = Censoring(dvars_thresh=50, censor_before=before, censor_after=after, min_segment=0)

    reasons = censor_frames(trace(fd_spikes, 0.3), trace(dvars_spikes, 50), settings)

    flagged = fd_spikes + dvars_spikes
    expected = [frame for frame in range(N_FRAMES) if any(-before <= frame - spike <= after for spike in flagged)]
    assert censored_frames(reasons["denoising"]) == expected


def test_each_censored_frame_has_its_reason():
    missing = np.arange(N_FRAMES) == 27

    reasons = censor_frames(trace([10], 0.3), trace([19], 50), Censoring(dvars_thresh=50, censor_after=3), missing)

    assert censored_frames(reasons["framewise_displacement"]) == [10]
    assert censored_frames(reasons["dvars"]) == [19]
    assert censored_frames(reasons["missing_data"]) == [27]
    assert censored_frames(reasons["neighbour"]) == [9, 11, 12, 13, 18, 20, 21, 22]
    assert censored_frames(reasons["short_segment"]) == [14, 15, 16, 17, 23, 24, 25, 26]
    assert censored_frames(reasons["denoising"]) == list(range(9, 28))


def test_a_stretch_of_exactly_the_least_length_is_kept():
    reasons = censor_frames(trace([10, 19], 0.3), trace([], 50), Censoring())

    assert censored_frames(reasons["denoising"]) == [9, 10, 11, 12, 18, 19, 20, 21]


def test_frames_are_counted_from_the_end_of_the_dummy_scans():
    columns = {"rmsd": trace([1, 30], 0.3), "dvars": trace([], 50), "non_steady_state_outlier00": np.eye(N_FRAMES)[2]}

    censored = censor_run(Confounds(columns, N_FRAMES), 2.0, Censoring())

    assert censored.dummy_scans == 3
    assert censored_frames(~censored.keep) == [26, 27, 28, 29]


@pytest.mark.parametrize("flags", [[], ["--preset", "li-abcd"], ["--kinds", "partial"]])
@pytest.mark.parametrize("garbage", [1e6, np.nan])
def test_garbage_in_censored_frames_changes_no_edge(root, process, flags, garbage):
    bold, confounds = scans.make_run(spikes=(1, 80, 197))
    # The third region keeps a single voxel, which is too few.
    emptied_voxels = np.argwhere(scans.LABELS == 3)[1:]
    bold[tuple(emptied_voxels.T)] = 0
    scans.save_run(root, bold, confounds)
    clean_out, _ = process(*flags)

    bold[..., ~naive.kept_frames(confounds["rmsd"], confounds["dvars"])] = garbage
    scans.save_run(root, bold, confounds)
    garbage_out, _ = process(*flags)

    clean = matrix(clean_out)
    np.testing.assert_allclose(matrix(garbage_out), clean, atol=1e-6)
    assert clean.iloc[2].isna().all()
    assert clean.iloc[0].notna().sum() == 7


@pytest.mark.parametrize("noise_floor", [12, 25, 49, 80])
def test_the_default_dvars_limit_follows_the_runs_noise_floor(noise_floor):
    dvars = noise_floor * np.random.default_rng(0).normal(1, 0.06, 300)
    dvars[[0, 100, 200]] = [0, 2 * noise_floor, 1.7 * noise_floor]
    still = np.zeros(300)

    assert np.flatnonzero(censor_frames(still, dvars, Censoring())["dvars"]).tolist() == [100, 200]
    assert (censor_frames(still, dvars, Censoring(dvars_thresh=50))["dvars"] == (dvars > 50)).all()
    assert not censor_frames(still, dvars, Censoring(dvars_thresh=0))["dvars"].any()


def test_a_run_whose_dvars_varies_widely_by_itself_is_not_censored_for_it():
    dvars = np.random.default_rng(0).normal(20, 5, 1000)
    dvars[500] = 60

    assert (dvars > 1.5 * 20).sum() > 15
    assert censored_frames(censor_frames(np.zeros(1000), dvars, Censoring())["dvars"]) == [500]
