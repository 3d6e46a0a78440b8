"""What each option of the participant level does, seen through the command and its files alone."""

import json
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
from scipy import ndimage, signal

from fairconn.settings.participant import GROUPS
from tests import naive, scans
from tests.end_to_end.options import covers, untested_flags
from tests.helpers import every, matrix, one, read_tsv

N_FRAMES = 200
FRAMES = np.arange(N_FRAMES)
SIGNALS_OF_18P = [*scans.MOTION, "global_signal", "white_matter", "csf"]
NO_NEIGHBOURS = ("--censor-before", 0, "--censor-after", 0, "--min-segment", 0)
UNTOUCHED = ("--preset", "wu-fix")


class Scan:
    """One saved run. Its FD is 0.5 mm (Jenkinson) or 0.9 mm (Power) at frames 50 and 120, and small elsewhere."""

    def __init__(self, root):
        self.root = root
        self.bold, self.confounds = scans.make_run()
        self.save()

    def save(self):
        scans.save_run(self.root, self.bold, self.confounds)

    @property
    def parcels(self):
        return scans.parcel_means(self.bold)

    @property
    def keep(self):
        return naive.kept_frames(self.confounds["rmsd"], self.confounds["dvars"])

    @property
    def regressors(self):
        return naive.with_differences(self.confounds[SIGNALS_OF_18P].to_numpy())


@pytest.fixture
def scan(root):
    return Scan(root)


def series_in(out):
    return read_tsv(one(out, "*_timeseries.tsv")).to_numpy()


def censored_in(out):
    return np.flatnonzero(read_tsv(one(out, "*_outliers.tsv"))["denoising"]).tolist()


def has_connectome(out):
    return bool(every(out, "*desc-mean_relmat.tsv"))


def assert_same_series(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-3)


def sequential_denoise(scan):
    """Regression, Lomb-Scargle filling, and then a DFT band-pass."""
    residuals = naive.regress(scan.parcels, scan.regressors, scan.keep)
    filled = [naive.lomb_scargle(parcel, scan.keep, 2) for parcel in residuals.T]
    return np.column_stack([naive.brick_wall(parcel, 2) for parcel in filled])[scan.keep]


def test_no_option_is_left_untested():
    assert untested_flags(GROUPS, globals()) == set()


# Which images


@covers("--bids-filter-file")
def test_a_filter_file_chooses_the_runs(root, process, tmp_path):
    runs = {number: scans.make_run(seed=number) for number in (1, 2)}
    for number, (bold, confounds) in runs.items():
        scans.save_run(root, bold, confounds, f"sub-01_task-rest_run-{number}")
    (tmp_path / "filter.json").write_text(json.dumps({"bold": {"run": 2}}))

    out, _ = process(*UNTOUCHED, "--bids-filter-file", tmp_path / "filter.json")

    assert_same_series(series_in(out), scans.parcel_means(runs[2][0]))


@covers("--file-format")
@pytest.mark.parametrize("file_format", ["cifti", "gifti"])
def test_the_file_format_chooses_the_kind_of_image(root, process, tmp_path, file_format):
    labels = scans.grayordinates()[1]
    cifti, _ = scans.make_run(seed=1, labels=labels)
    gifti, _ = scans.make_run(seed=2, labels=labels)
    stem = root / "sub-01/func/sub-01_task-rest"
    scans.save_dtseries(Path(f"{stem}_space-fsLR_bold.dtseries.nii"), cifti)
    scans.save_gifti(Path(f"{stem}_hemi-L_space-fsLR_bold.func.gii"), gifti[: scans.MESH])
    scans.save_gifti(Path(f"{stem}_hemi-R_space-fsLR_bold.func.gii"), gifti[scans.MESH : 2 * scans.MESH])

    out, _ = process(
        *(*UNTOUCHED, "--atlases", scans.save_dlabel(tmp_path), "--space", "fsLR"),
        *("--repetition-time", 0.72, "--file-format", file_format),
    )

    assert_same_series(series_in(out), scans.parcel_means(cifti if file_format == "cifti" else gifti, labels))


@covers("--hcp-variant", "--hcp-registration")
@pytest.mark.parametrize(
    ("variant", "registration", "ending"),
    [
        ("minimal", "MSMSulc", "_Atlas"),
        ("minimal", "MSMAll", "_Atlas_MSMAll"),
        ("fix", "MSMSulc", "_Atlas_hp2000_clean"),
        ("fix", "MSMAll", "_Atlas_MSMAll_hp2000_clean"),
    ],
)
def test_the_hcp_options_choose_the_file(root, process, tmp_path, variant, registration, ending):
    values = {}
    for seed, name in enumerate(["_Atlas", "_Atlas_MSMAll", "_Atlas_hp2000_clean", "_Atlas_MSMAll_hp2000_clean"]):
        values[name], _ = scans.save_hcp_run(root, endings=[name], seed=seed, n_frames=130)

    out, _ = process(
        *(*UNTOUCHED, "--atlases", scans.save_dlabel(tmp_path), "--space", "fsLR"),
        *("--hcp-variant", variant, "--hcp-registration", registration),
    )

    assert_same_series(series_in(out), scans.parcel_means(values[ending], scans.grayordinates()[1]))


@covers("--repetition-time")
def test_the_repetition_time_sets_the_filter(scan, process):
    out, _ = process("--repetition-time", 1.5)

    assert_same_series(series_in(out), naive.joint_denoise(scan.parcels, scan.regressors, scan.keep, 1.5))


# Recipes


@covers("--preset")
def test_a_preset_is_the_papers_recipe(scan, process):
    assert_same_series(series_in(process("--preset", "li-abcd")[0]), sequential_denoise(scan))
    assert_same_series(series_in(process("--preset", "wu-minimal")[0]), scan.parcels)


@covers("--nuisance-regressors")
def test_the_strategy_decides_what_is_regressed_out(scan, process):
    out, _ = process("--nuisance-regressors", "24P")

    motion = naive.with_differences(scan.confounds[scans.MOTION].to_numpy())
    assert_same_series(series_in(out), naive.joint_denoise(scan.parcels, np.hstack([motion, motion**2]), scan.keep, 2))


def test_strategies_have_the_regressors_of_their_names(root, process):
    scans.save_run(root, *scans.make_run(n_frames=300))
    with_global_signal = {"18P": 18, "24P_gsr": 25, "27P": 27, "36P": 36, "gsr": 2}
    without_global_signal = {"18P_nogsr": 16, "24P": 24, "24P_wmcsf": 28, "27P_nogsr": 26, "36P_nogsr": 32}
    sizes = with_global_signal | without_global_signal

    out, _ = process("-p", *sizes)

    for name, size in sizes.items():
        design = read_tsv(one(out, f"*desc-{name.replace('_', '')}_design.tsv"))
        assert design.shape[1] == size
        assert ("global_signal" in design) == (name in with_global_signal)


# Censoring


@covers("--dummy-scans")
def test_dummy_scans_are_dropped_before_anything_else(scan, process):
    out, _ = process("--dummy-scans", 4)

    regressors = naive.with_differences(scan.confounds[SIGNALS_OF_18P].to_numpy()[4:])
    assert_same_series(series_in(out), naive.joint_denoise(scan.parcels[4:], regressors, scan.keep[4:], 2))


@covers("--fd-type", "--fd-thresh")
@pytest.mark.parametrize(
    ("fd_type", "column", "limit"),
    [("jenkinson", "rmsd", 0.098), ("jenkinson", "rmsd", 0.7), ("power", "framewise_displacement", 0.195)],
)
def test_frames_over_the_fd_limit_are_censored(scan, process, fd_type, column, limit):
    out, _ = process("--fd-type", fd_type, "--fd-thresh", limit, *NO_NEIGHBOURS)

    assert censored_in(out) == FRAMES[scan.confounds[column] > limit].tolist()


@covers("--dvars-type", "--dvars-thresh")
@pytest.mark.parametrize(
    ("dvars_type", "column", "limit"), [("scaled", "dvars", 29.5), ("standardized", "std_dvars", 1.5)]
)
def test_frames_over_the_dvars_limit_are_censored(scan, process, dvars_type, column, limit):
    scan.confounds["std_dvars"] = np.where(FRAMES == 90, 2, 1)
    scan.save()

    out, _ = process("--dvars-type", dvars_type, "--dvars-thresh", limit, "--fd-thresh", 0, *NO_NEIGHBOURS)

    expected = FRAMES[scan.confounds[column] > limit].tolist()
    assert expected
    assert censored_in(out) == expected


@covers("--censor-before", "--censor-after", "--min-segment")
@pytest.mark.parametrize(
    ("flag", "value", "expected"),
    [
        ("--censor-before", 3, [*range(47, 53), *range(117, 123)]),
        ("--censor-after", 0, [49, 50, 119, 120]),
        ("--censor-after", 4, [*range(49, 55), *range(119, 125)]),
        # The first kept stretch has 49 frames.
        ("--min-segment", 49, [*range(49, 53), *range(119, 123)]),
        ("--min-segment", 50, [*range(53), *range(119, 123)]),
    ],
)
def test_neighbours_and_short_stretches_are_censored(scan, process, flag, value, expected):
    out, _ = process(flag, value)

    assert censored_in(out) == expected
    assert len(series_in(out)) == N_FRAMES - len(expected)


@covers("--max-missing-parcels")
def test_the_limit_on_missing_parcels_can_be_raised(scan, process):
    scan.bold[scans.LABELS > 3] = 0
    scan.save()

    assert not has_connectome(process()[0])
    assert has_connectome(process("--max-missing-parcels", 0.7)[0])


@covers("--max-censored", "--max-fd", "--min-dof", "--min-time")
@pytest.mark.parametrize(
    ("flag", "passes", "fails"),
    [
        ("--max-censored", 0.04, 0.039),  # 8 of 200 frames
        ("--max-fd", 0.51, 0.5),
        ("--min-dof", 36.5, 36.6),  # 2 x 0.071 Hz x 2 s x 192 frames - 18 regressors = 36.53
        ("--min-time", 384, 385),  # 192 frames of 2 s
    ],
)
def test_exclusion_starts_at_its_limit(scan, process, flag, passes, fails):
    assert has_connectome(process(flag, passes)[0])
    out, printed = process(flag, fails)
    assert not has_connectome(out)
    assert flag in printed


@covers("--band-stop-min", "--band-stop-max")
@pytest.mark.parametrize("breaths_per_minute", [(9, 14), (10, 14), (9, 12)])
def test_the_notch_takes_its_band_out_of_the_motion_traces(scan, process, breaths_per_minute):
    lowest, highest = breaths_per_minute

    out, _ = process("--band-stop-min", lowest, "--band-stop-max", highest, "--fd-type", "power", "--fd-thresh", 5)

    notch = signal.butter(2, [lowest / 60, highest / 60], "bandstop", fs=0.5)
    expected = signal.filtfilt(*notch, scan.confounds[scans.MOTION], axis=0, padtype="constant", padlen=N_FRAMES - 1)
    expected_fd = np.abs(np.diff(expected, axis=0)) @ [1, 1, 1, 50, 50, 50]
    motion = read_tsv(one(out, "*_motion.tsv"))
    np.testing.assert_allclose(motion[scans.MOTION], expected, atol=1e-6)
    np.testing.assert_allclose(motion["framewise_displacement"][1:], expected_fd, atol=1e-5)


# Denoising


@covers("--extra-regressors")
def test_extra_regressors_join_the_strategys(scan, process):
    scan.confounds["pulse"] = np.random.default_rng(1).standard_normal(N_FRAMES)
    scan.save()

    out, _ = process("--extra-regressors", "pulse")

    regressors = np.column_stack([scan.regressors, scan.confounds["pulse"]])
    assert_same_series(series_in(out), naive.joint_denoise(scan.parcels, regressors, scan.keep, 2))


@covers("--denoise-order")
def test_the_order_of_regression_and_filter(scan, process):
    joint = naive.joint_denoise(scan.parcels, scan.regressors, scan.keep, 2)
    assert_same_series(series_in(process("--denoise-order", "joint")[0]), joint)
    assert_same_series(series_in(process("--denoise-order", "sequential")[0]), sequential_denoise(scan))


@covers("--detrend", "--disable-bandpass-filter")
def test_without_a_filter_only_the_trend_or_the_mean_goes(scan, process):
    flags = ("-p", "none", "--fd-thresh", 0, "--disable-bandpass-filter")

    assert_same_series(series_in(process(*flags)[0]), signal.detrend(scan.parcels, axis=0))
    assert_same_series(series_in(process(*flags, "--no-detrend")[0]), scan.parcels - scan.parcels.mean(axis=0))


@covers("--lower-bpf", "--upper-bpf", "--bpf-order")
@pytest.mark.parametrize(
    ("flag", "value", "butterworth"),
    [
        ("--lower-bpf", 0.02, (2, [0.02, 0.08], "bandpass")),
        ("--lower-bpf", 0, (2, 0.08, "lowpass")),
        ("--upper-bpf", 0.15, (2, [0.009, 0.15], "bandpass")),
        ("--upper-bpf", 0, (2, 0.009, "highpass")),
        ("--bpf-order", 4, (4, [0.009, 0.08], "bandpass")),
    ],
)
def test_the_filter_has_its_edges_and_order(scan, process, flag, value, butterworth):
    out, _ = process("-p", "none", "--fd-thresh", 0, flag, value)

    detrended = signal.detrend(scan.parcels, axis=0)
    expected = signal.filtfilt(
        *signal.butter(*butterworth, fs=0.5), detrended, axis=0, padtype="constant", padlen=N_FRAMES - 1
    )
    assert_same_series(series_in(out), expected)


# Parcels and connectivity


@covers("--atlases")
def test_each_atlas_gives_its_own_parcels_means(scan, process, tmp_path):
    labels = {"Fine": scans.LABELS, "Coarse": (scans.LABELS + 1) // 2}
    files = [
        scans.save_atlas(tmp_path / name, codes, name=name, codes=range(1, codes.max() + 1))
        for name, codes in labels.items()
    ]

    out, _ = process(*UNTOUCHED, "--atlases", *files)

    for name, codes in labels.items():
        assert_same_series(read_tsv(one(out, f"*atlas-{name}_*timeseries.tsv")), scans.parcel_means(scan.bold, codes))


@covers("--min-coverage")
def test_a_parcel_under_the_coverage_limit_is_missing(scan, process):
    voxels = np.argwhere(scans.LABELS == 1)
    scan.bold[tuple(voxels[0])] = 0
    scan.save()
    coverage = 1 - 1 / len(voxels)

    assert matrix(process("--min-coverage", coverage - 0.01)[0]).notna().all(axis=None)
    missing = matrix(process("--min-coverage", coverage + 0.01)[0]).isna().all()
    assert missing[missing].index.tolist() == ["Toy1"]


@covers("--kinds", "--partial-ridge")
@pytest.mark.parametrize("ridge", [0.01, 1])
def test_pearson_and_ridge_partial_correlation(scan, process, ridge):
    out, _ = process("--kinds", "pearson", "partial", "--partial-ridge", ridge)

    series = series_in(out)
    covariance = np.cov(series.T)
    precision = np.linalg.inv(covariance / np.sqrt(np.mean(covariance.diagonal() ** 2)) + ridge * np.eye(8))
    partial = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    np.fill_diagonal(partial, 1)
    np.testing.assert_allclose(matrix(out, "*pearson*desc-mean_relmat.tsv"), np.corrcoef(series.T), atol=1e-5)
    np.testing.assert_allclose(matrix(out, "*partial*desc-mean_relmat.tsv"), partial, atol=1e-5)


@covers("--combine-sessions")
def test_combined_sessions_are_averaged_as_fisher_z(root, process):
    upper = np.triu_indices(8, 1)
    fisher_z = []
    for session in (1, 2):
        bold, confounds = scans.make_run(seed=session)
        scans.save_run(root, bold, confounds, f"sub-01_ses-{session}_task-rest")
        fisher_z.append(np.arctanh(np.corrcoef(scans.parcel_means(bold).T)[upper]))

    assert len(every(process(*UNTOUCHED)[0], "*desc-mean_relmat.tsv")) == 2
    combined = matrix(process(*UNTOUCHED, "--combine-sessions")[0]).to_numpy()
    np.testing.assert_allclose(combined[upper], np.tanh(np.mean(fisher_z, axis=0)), atol=1e-5)


# Dense images


def dense_image_in(out):
    return nb.load(one(out, "*desc-denoised*_bold.nii*")).get_fdata()


@covers("--write-dense")
def test_the_dense_image_holds_each_voxel_denoised(scan, process):
    assert not every(process()[0], "*desc-denoised_bold.*")

    dense = dense_image_in(process("--write-dense")[0])

    inside = scans.LABELS > 0
    expected = naive.joint_denoise(scan.bold[inside].T.astype(float), scan.regressors, scan.keep, 2)
    assert_same_series(dense[inside].T, expected)


@covers("--smoothing")
def test_smoothing_is_gaussian_within_the_brain_and_spares_the_connectome(root, process, tmp_path):
    affine = np.diag([4.0, 4, 4, 1])
    scans.save_run(root, *scans.make_run(), affine=affine)
    flags = ("--atlases", scans.save_atlas(tmp_path / "fine", affine=affine), "--write-dense")

    plain, _ = process(*flags)
    smoothed, _ = process(*flags, "--smoothing", 8)

    inside = scans.LABELS > 0
    sigma_in_voxels = 8 / 4 / np.sqrt(8 * np.log(2))
    blurred = ndimage.gaussian_filter(dense_image_in(plain), sigma_in_voxels, mode="constant", axes=(0, 1, 2))
    weights = ndimage.gaussian_filter(inside.astype(float), sigma_in_voxels, mode="constant")
    assert_same_series(dense_image_in(smoothed)[inside], blurred[inside] / weights[inside, None])
    assert matrix(smoothed).equals(matrix(plain))
