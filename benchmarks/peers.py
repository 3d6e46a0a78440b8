"""What a user would write without fairconn: `python peers.py NAME FOLDER ...`.

A peer that runs only a sample of its fits prints the seconds that the rest would add.
"""

import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

warnings.simplefilter("ignore")
SIGNALS = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z", "global_signal", "white_matter", "csf"]
CLEANING = {"detrend": True, "low_pass": 0.08, "high_pass": 0.009, "t_r": 2.0, "standardize": None}
PENALTIES = np.geomspace(1e-3, 1e3, 16)


def _confounds(path):
    import pandas as pd

    table = pd.read_csv(
        str(path).replace("_hemi-L", "").partition("_space")[0] + "_desc-confounds_timeseries.tsv", sep="\t"
    ).fillna(0)
    keep = np.convolve((table["rmsd"] > 0.3) | (table["dvars"] > 50), np.ones(4))[1:-2] == 0
    return {
        "confounds": np.hstack([table[SIGNALS], table[SIGNALS].diff().fillna(0)]),
        "sample_mask": np.flatnonzero(keep),
    }


def _connectome(path):
    import nibabel as nb
    from nilearn import maskers, signal

    folder = path.parents[2]
    if path.name.endswith(".gz"):
        series = maskers.NiftiLabelsMasker(folder / "atlas.nii.gz", reports=False, **CLEANING).fit_transform(
            path, **_confounds(path)
        )
    else:
        if path.suffix == ".nii":
            values = np.asarray(nb.load(path).dataobj).T
            labels = nb.load(folder / "atlas.dlabel.nii").get_fdata()[0]
        else:
            values = np.vstack(
                [np.column_stack(nb.load(str(path).replace("hemi-L", f"hemi-{side}")).agg_data()) for side in "LR"]
            )
            labels = np.concatenate(
                [nb.freesurfer.read_annot(folder / f"{side}h.atlas.annot")[0] + 200 * (side == "r") for side in "lr"]
            )
        means = np.column_stack([values[labels == code].mean(axis=0) for code in np.unique(labels)])
        series = signal.clean(means, **CLEANING, **_confounds(path))
    for name, values in (("series", series), ("matrix", np.corrcoef(series.T))):
        np.savetxt(f"{path.name}-{name}.tsv", values, "%.8g", "\t")


def connectomes(folder):
    import nilearn.maskers  # noqa: F401  (once, before the workers fork)

    runs = sorted(
        path for pattern in ("*preproc_bold.nii.gz", "*dtseries.nii", "*hemi-L*.gii") for path in folder.rglob(pattern)
    )
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(_connectome, runs))


def dense(folder):
    from nilearn.maskers import NiftiMasker

    path = next(folder.rglob("*preproc_bold.nii.gz"))
    masker = NiftiMasker(str(path).replace("preproc_bold", "brain_mask"), smoothing_fwhm=5, reports=False, **CLEANING)
    masker.inverse_transform(masker.fit_transform(path, **_confounds(path))).to_filename("denoised.nii.gz")


def decompress(folder):
    from isal import igzip

    start = time.perf_counter()
    buffer = bytearray(91 * 109 * 91 * 4)
    with igzip.open(next(folder.rglob("*preproc_bold.nii.gz"))) as stream:
        while stream.readinto(buffer):
            pass
    print("only", time.perf_counter() - start)


def _read(path):
    import nibabel as nb
    import pandas as pd
    from scipy.io import loadmat

    readers = {
        ".tsv": lambda: pd.read_csv(path, sep="\t", index_col=0).to_numpy(),
        ".1D": lambda: np.corrcoef(np.loadtxt(path).T),
        ".mat": lambda: loadmat(path)["r"],
        ".npy": lambda: np.load(path),
        ".nii": lambda: nb.load(path).get_fdata(),
    }
    matrix = readers[path.suffix]()
    return np.arctanh(matrix[np.triu_indices(len(matrix), 1)])


def cohort_quality(folder):
    import matplotlib.pyplot as plt
    import pandas as pd
    from scipy import stats

    with ProcessPoolExecutor(2) as pool:
        edges = np.array(list(pool.map(_read, sorted(folder.glob("sub-*")), chunksize=20)))
    motion = pd.read_csv(folder / "participants.tsv", sep="\t")["motion"].to_numpy()
    axes = plt.subplots(1, 2)[1]
    axes[0].hist(stats.pearsonr(edges, motion[:, None], axis=0).statistic)
    axes[1].hist(stats.pearsonr(edges, edges.mean(axis=0)[None], axis=1).statistic)
    plt.savefig("qc.svg")


def _study(folder, n_targets):
    import pandas as pd

    table = pd.read_csv(folder / "participants.tsv", sep="\t")
    stored = np.load(folder / "connectomes.npz")
    upper = np.triu_indices(len(stored[table["participant_id"][0]]), 1)
    edges = np.array([np.arctanh(stored[name][upper]) for name in table["participant_id"]])
    confounds = np.column_stack([np.ones(len(table)), table["age"] - 30, table["sex"] == "M", table["motion"]]).astype(
        np.float32
    )
    return edges, table.filter(like="score").to_numpy(np.float32)[:, : int(n_targets)], confounds, upper


def _sample(fit, edges, targets, confounds, run, total, tested=0.1):
    """Fit `run` of `total` folds, each with the confounds taken out of the edges and the targets."""
    start = time.perf_counter()
    for fold in range(int(run)):
        order = np.random.default_rng(fold).permutation(len(edges))
        test, train = np.split(order, [int(float(tested) * len(edges))])
        inverse = np.linalg.pinv(confounds[train])
        fit(*(values - confounds @ (inverse @ values[train]) for values in (edges, targets)), train, test)
    print("add", (time.perf_counter() - start) * (int(total) / int(run) - 1))


def kernel_ridge(folder, n_targets, *sample):
    from himalaya.kernel_ridge import KernelRidgeCV

    def fit(edges, y, train, test):
        edges -= edges.mean(axis=1, keepdims=True)
        edges /= np.linalg.norm(edges, axis=1, keepdims=True)
        kernel = edges @ edges.T
        model = KernelRidgeCV(PENALTIES, kernel="precomputed", cv=10).fit(kernel[np.ix_(train, train)], y[train])
        model.predict(kernel[np.ix_(test, train)])

    _sample(fit, *_study(folder, n_targets)[:3], *sample)


def _one_region(folder, n_targets):
    edges, targets, confounds, upper = _study(folder, n_targets)
    return edges[:, (upper[0] == 7) | (upper[1] == 7)].astype(float), targets, confounds


def region_svr(folder, n_targets, *sample):
    """With one thread, as one of two processes; the caller counts half of the fits."""
    from sklearn.svm import LinearSVR

    def fit(edges, y, train, test):
        for column in y.T:
            LinearSVR(C=1, epsilon=0.1 * column.std(), dual=True).fit(edges[train], column[train]).predict(edges[test])

    edges, targets, confounds = _one_region(folder, n_targets)
    _sample(fit, edges, targets / targets.std(axis=0), confounds, *sample)


def region_ridge(folder, n_targets, draws, *sample):
    from sklearn.linear_model import RidgeCV

    def fit(edges, y, train, test):
        RidgeCV(PENALTIES * edges.var() * edges.shape[1], alpha_per_target=True).fit(edges[train], y[train]).predict(
            edges[test]
        )

    edges, targets, confounds = _one_region(folder, n_targets)
    rng = np.random.default_rng(0)
    _sample(
        fit,
        edges,
        np.hstack([targets, *(rng.permutation(targets) for _ in range(int(draws)))]),
        confounds,
        *sample,
    )


def _celer_errors(edges, y, held, alphas):
    from celer import celer_path

    weights = celer_path(np.asfortranarray(edges[~held]), y[~held], "lasso", l1_ratio=0.5, alphas=alphas, tol=1e-4)[1]
    return ((y[held, None] - edges[held] @ weights) ** 2).sum(axis=0)


def elastic_net(folder, library, *sample):
    """celer's own ElasticNetCV does not load beside scikit-learn 1.9, so its paths are cross-validated here."""
    from joblib import Parallel, delayed
    from sklearn.linear_model import ElasticNetCV

    def fit(edges, y, train, test):
        edges = edges / edges.std()
        y = y[:, 0] / y.std()
        alphas = np.geomspace(1, 0.002, 36, dtype="f4") / 0.5
        if library == "scikit-learn":
            ElasticNetCV(l1_ratio=0.5, alphas=alphas, cv=5, n_jobs=2).fit(edges[train], y[train]).predict(edges[test])
            return
        inner = (np.arange(len(train)) % 5 == k for k in range(5))
        best = sum(Parallel(2)(delayed(_celer_errors)(edges[train], y[train], held, alphas) for held in inner)).argmin()
        _celer_errors(edges, y, np.isin(np.arange(len(y)), test), alphas[: best + 1])

    _sample(fit, *_study(folder, 1)[:3], *sample)


def selected(folder, model, n_targets, *sample):
    from sklearn.feature_selection import f_regression
    from sklearn.linear_model import LinearRegression

    def fit(edges, y, train, test):
        for column in y.T:
            p = f_regression(edges[train], column[train])[1]
            chosen = edges[:, np.argsort(p)[:500] if model == "mlr" else p < 0.01]
            rising = chosen[train].T @ column[train] > 0
            design = chosen if model == "mlr" else chosen @ np.column_stack([rising, ~rising])
            LinearRegression().fit(design[train], column[train]).predict(design[test])

    _sample(fit, *_study(folder, n_targets)[:3], *sample)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
