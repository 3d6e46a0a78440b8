"""Real images, atlases, confounds tables and file listings."""

import functools
import http.server
import json
import shutil
import threading

import nibabel as nb
import numpy as np
import pytest
from nilearn.image import resample_to_img

from fairconn import atlases
from fairconn.atlases import geometry
from fairconn.errors import InputError
from fairconn.io.layouts import dataset_root, find_scans, list_participants
from fairconn.settings.common import Selection
from fairconn.settings.participant import Images
from fairconn.study.participant.choice import choose
from tests import scans
from tests.helpers import every, fairconn, matrix, one, read_tsv

UNTOUCHED = "--preset", "wu-fix", "--min-dof", 0


def test_leipzig_networks_are_stronger_within(data, tmp_path):
    atlas = data / "atlases/schaefer_fsaverage5/lh.Schaefer2018_400Parcels_7Networks_order.annot"
    flags = "participant", "--atlases", atlas, "--nuisance-regressors", "none"
    assert "--dvars-thresh 0" in fairconn(data / "bold/leipzig_rest", tmp_path / "refused", *flags, code=65)
    fairconn(data / "bold/leipzig_rest", tmp_path / "out", *flags, "--dvars-thresh", 0)
    r = matrix(tmp_path / "out")
    network = r.index.str.split("_").str[2].to_numpy(str)
    same = network[:, None] == network
    assert r.shape == (400, 400)
    assert np.nanmean(r.to_numpy()[same & ~np.eye(400, dtype=bool)]) > np.nanmean(r.to_numpy()[~same]) + 0.1


def test_real_dtseries_means(data, root, process, real_atlases):
    source = one(data / "bold", "*dtseries.nii")
    (root / "sub-01/func").mkdir(parents=True)
    shutil.copy(source, root / "sub-01/func")
    combined = one(data / "atlases/tian", "*.dlabel.nii")
    out, _ = process(
        *UNTOUCHED,
        "--atlases",
        "Schaefer400x17+Sub19",
        "Schaefer400x17+TianS1",
        combined,
        "--write-dense",
        "--smoothing",
        4,
    )
    image = nb.load(source)
    values, models = image.get_fdata(), image.header.get_axis(1)
    dlabel = nb.Nifti2Image.from_filename(one(data / "atlases/schaefer_fsLR32k", "*400Parcels_17*"))
    on_mesh, names = (
        dlabel.get_fdata().ravel(),
        dlabel.header.extensions[0].get_content().get_axis(0).label[0],
    )
    labels = np.where(
        models.surface_mask,
        on_mesh[models.vertex + 32492 * (models.name == "CIFTI_STRUCTURE_CORTEX_RIGHT")],
        0,
    )
    series, varies = read_tsv(one(out, "*Sub19_stat-mean_timeseries.tsv")), np.ptp(values, axis=0) > 0
    members = {names[code][0]: labels == code for code in range(1, 401)}
    members |= {
        name.removeprefix("CIFTI_STRUCTURE_"): models.name == name for name in set(models.name[models.volume_mask])
    }
    assert set(series) == set(members)
    for name, inside in members.items():
        expected = values[:, inside & varies].mean(axis=1) if (inside & varies).sum() >= inside.sum() / 2 else np.nan
        np.testing.assert_allclose(series[name], expected, rtol=1e-9)
    # The file orders its voxels otherwise than the data, and the built-in one comes from a volume.
    built, filed = (read_tsv(one(out, f"*{label}_stat-mean_timeseries.tsv")) for label in ("x17TianS1", "SubcortexS1"))
    np.testing.assert_allclose(built, filed[built.columns])
    smooth = nb.load(one(out, "*Smoothed_bold.dtseries.nii")).get_fdata()[0]
    assert 0.5 < np.corrcoef(smooth, values[0])[0, 1] < 0.999 and np.diff(smooth).std() < np.diff(values[0]).std()


def test_real_oblique_scaled_volume_means(data, root, process):
    source, atlas = (one(data / "bold", pattern) for pattern in ("*volreg.nii.gz", "*parc.nii.gz"))
    (root / "sub-01/func").mkdir(parents=True)
    shutil.copy(source, root / "sub-01/func/sub-01_task-localizer_desc-preproc_bold.nii.gz")
    out, _ = process(*UNTOUCHED, "--atlases", atlas, "--min-coverage", 0)
    expected = scans.parcel_means(nb.load(source).get_fdata(), nb.load(atlas).get_fdata())
    np.testing.assert_allclose(read_tsv(one(out, "*_timeseries.tsv")), expected, rtol=1e-9)


@pytest.mark.parametrize("orientation", ["RAS", "LAS"])
def test_left_is_left_on_the_real_schaefer_and_19(data, root, process, real_atlases, orientation):
    confounds = read_tsv(one(data / "fmriprep/v20.2.0_ds005346", "*.tsv"))
    rng, sign = np.random.default_rng(0), 1 if orientation == "RAS" else -1
    affine = np.array([[4.0 * sign, 0, 0, -90 * sign], [0, 4, 0, -126], [0, 0, 4, -72], [0, 0, 0, 1]])
    on_left = affine[0, 0] * np.arange(46) + affine[0, 3] < 0
    # Only the left hemisphere shares a signal.
    bold = 1000 + rng.standard_normal((46, 55, 46, 180), np.float32)
    bold[on_left] += 5 * rng.standard_normal(180, np.float32)
    scans.save_run(root, bold.round().astype(np.int16), confounds, affine=affine)
    r = matrix(process("--atlases", "Schaefer400x17+Sub19")[0])
    seed = r["17Networks_LH_VisCent_ExStr_1"]
    corrected = (
        data / "atlases/schaefer_labels_cbig/Schaefer2018_400Parcels_17Networks_order_FSLMNI152_2mm.Centroid_RAS.csv"
    ).read_text()
    assert list(r.index[:400]) == [line.split(",")[1] for line in corrected.splitlines()[1:]]
    assert len(r) == 419 and seed.filter(regex="_LH_|_LEFT").min() > 0.8
    assert seed.filter(regex="_RH_|_RIGHT").abs().median() < 0.25 and abs(seed["PUTAMEN_RIGHT"]) < 0.6


def test_off_grid_image_with_its_real_mask(data, root, process, real_atlases):
    mask = nb.load(one(data / "fmriprep/mask_native_res", "*.gz"))
    bold = 100 + np.random.default_rng(0).standard_normal((*mask.shape, 12), np.float32)
    path = scans.save_run(root, bold, None, space="space-MNI152NLin2009cAsym", affine=mask.affine)
    shutil.copy(mask.get_filename(), path.with_name(path.name.replace("preproc_bold", "brain_mask")))
    out, _ = process(*UNTOUCHED, "--atlases", "Schaefer200x7+TianS2", "--min-coverage", 0)
    # A hair's shift settles the ties that a 3 mm grid has on a 2 mm one.
    shifted = nb.Nifti1Image(mask.get_fdata(), mask.affine + np.pad(np.full((3, 1), 2e-4), ((0, 1), (3, 0))))
    source = one(data / "templateflow/tpl-MNI152NLin2009cAsym", "*res-02*200Parcels7*")
    labels = resample_to_img(source, shifted, "nearest").get_fdata() * mask.get_fdata()
    series = read_tsv(one(out, "*_timeseries.tsv"))
    assert series.shape[1] == 232
    np.testing.assert_allclose(series.iloc[:, :200], scans.parcel_means(bold, labels), rtol=1e-9)


def test_own_aseg_completes_gifti_data(root, process, real_atlases):
    rng, func = np.random.default_rng(0), root / "sub-01/func"
    bold = scans.make_run(n_frames=20, spikes=())[0]
    scans.save_run(root, bold, None, space="space-T1w")
    scans.save_volume(
        root / "sub-01/anat/sub-01_desc-aseg_dseg.nii.gz",
        np.select([scans.LABELS == 1, scans.LABELS == 5], [10, 49]).astype(np.int16),
    )
    for side in "LR":
        scans.save_gifti(
            func / f"sub-01_task-rest_hemi-{side}_space-fsaverage5_bold.func.gii",
            100 + rng.random((10242, 20)),
        )
    series = read_tsv(one(process(*UNTOUCHED, "--atlases", "Schaefer100x7+aseg")[0], "*_timeseries.tsv"))
    np.testing.assert_allclose(series[["THALAMUS_LEFT", "THALAMUS_RIGHT"]], scans.parcel_means(bold)[:, [0, 4]])
    assert series.shape[1] == 119 and series.notna().all().sum() == 102
    assert "--atlases Schaefer100x7" in process("--atlases", "Schaefer100x7+Sub19", code=65)[1]


def test_a_parcel_has_one_name_and_place_in_every_space(data, real_atlases):
    spaces = ("MNI152NLin6Asym", "MNI152NLin2009cAsym", "fsLR", "fsaverage5")
    layers = [atlases.load_layer("Schaefer400x7", space) for space in spaces]
    assert all(layer.names == layers[0].names for layer in layers)
    for layer in layers[1:3]:
        assert np.linalg.norm(geometry.centres(layer) - geometry.centres(layers[0]), axis=1).max() < 12
    paired = atlases.load_layer(
        str(data / "atlases/schaefer_fsLR32k/lh.Schaefer2018_300Parcels_7Networks_order.label.gii")
    )
    assert len(paired.names) == 300 and paired.surfaces["R"].max() == 300
    aicha = atlases.load_layer(str(one(data / "atlases/aicha", "*.gz")))
    pairs = geometry.mirrored_pairs(aicha)
    assert len(aicha.names) == 384 and np.mean(pairs[:, 1] == pairs[:, 0] + 1) > 0.85


def test_fetch_fills_the_cache_from_a_server(real_atlases, data, tmp_path):
    shutil.copytree(data / "templateflow", real_atlases / "templateflow", copy_function=shutil.copyfile)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=real_atlases)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {
            "FAIRCONN_MIRROR": f"http://127.0.0.1:{server.server_port}",
            "FAIRCONN_CACHE": tmp_path / "new",
            "TEMPLATEFLOW_HOME": tmp_path,
        }
        fairconn("--spaces", "fsLR", "MNI152NLin6Asym", command="fairconn-fetch", env=env)
        assert "Could not download" in fairconn("--spaces", "fsaverage6", command="fairconn-fetch", env=env, code=66)
        server.shutdown()
    fetched = [path for path in (tmp_path / "new").rglob("*") if path.is_file()]
    assert len(fetched) == 8
    assert all(
        path.read_bytes() == (real_atlases / path.relative_to(tmp_path / "new")).read_bytes() for path in fetched
    )


def test_every_templateflow_name_exists_upstream(data):
    from fairconn.atlases.meshes import MESH_SIZES, mesh_files

    names = [name for family in atlases.FAMILIES for name in family.names]
    needed = [
        remote
        for name in names
        for space in ("MNI152NLin6Asym", "MNI152NLin2009cAsym")
        for remote in atlases.remotes(name, space) or ()
    ]
    needed += [
        remote
        for size in MESH_SIZES.values()
        for inflated in (False, True)
        for remote in mesh_files(size, "L", inflated)
    ]
    listed = set((data / "listings/templateflow-25.1.2-skeleton.txt").read_text().split())
    assert {remote.name for remote in needed if remote.server == "templateflow"} <= listed


@pytest.mark.parametrize("strategy", ["18P", "36P", "acompcor"])
@pytest.mark.parametrize("folder", ["v1.1.4_ds001734", "v20.2.0_ds005346", "v21_nilearn_30rows", "v23.2.0_ds005239"])
def test_real_confounds_tables(data, root, process, folder, strategy):
    source = one(data / "fmriprep" / folder, "*.tsv")
    table = read_tsv(source)
    path = scans.save_run(root, scans.make_run(n_frames=len(table), spikes=())[0], None)
    for file in source.parent.glob(f"{source.stem}.*"):
        shutil.copy(file, path.with_name(f"sub-01_task-rest_desc-confounds_timeseries{file.suffix}"))
    out, printed = process("-p", strategy, "--min-dof", 1, code=65 if folder.startswith("v1.1") else 0)
    if folder.startswith(("v1.1", "v21")):
        assert ("fMRIPrep 1.1" if folder.startswith("v1.1") else "Excluded") in printed
        return
    design, described = (
        read_tsv(one(out, "*_design.tsv")),
        json.loads(source.with_suffix(".json").read_text()),
    )
    np.testing.assert_allclose(design, table[design.columns].fillna(0), rtol=1e-6, atol=1e-6)
    masks = [described[name]["Mask"] for name in design if "comp_cor" in name]
    assert design.shape[1] == {"18P": 18, "36P": 36}.get(
        strategy, 12 + len(masks) + table.filter(like="cosine").shape[1]
    )
    assert strategy != "acompcor" or (
        masks.count("WM") == 5 and 1 <= masks.count("CSF") <= 5 and "combined" not in masks
    )
    assert every(out, "*desc-mean_relmat.tsv")


LISTINGS = {
    "fmriprep-ci_ds005_outputs": (2, "fsaverage5"),
    "fmriprep-ci_ds005_partial_outputs": (1, "fsLR"),
    "fmriprep-ci_ds054_outputs": (2, "MNI152NLin2009cAsym"),
    "fmriprep-ci_ds210_outputs": (1, "MNI152NLin2009cAsym"),
    "fmriprep-v1.1.4_ds001734": "fMRIPrep 1.1 or earlier",
    "fmriprep-v1.5.3_srndna": (9, "MNI152NLin6Asym"),
    "fmriprep-v20.2.0_ds005346": (3, "MNI152NLin2009cAsym"),
    "fmriprep-v20.2.0rc0_ds000001": (3, "MNI152NLin2009cAsym"),
    "fmriprep-v21.0.2_ds002748": (1, "fsLR"),
    "fmriprep-v23.1.2_ds005639": "it exists in .*T1w",
    "fmriprep-v23.2.0_ds003752_minimal": "--level full",
    "fmriprep-v23.2.0_ds005239": (19, "fsaverage"),
    "fmriprep-v25.2.4_abide": (1, "MNI152NLin2009cAsym"),
    "hcp-ya_100307": (4, "fsLR"),
    "nibabies-ci_bcp_full_outputs": r"it exists in .*MNIInfant\+1",
}


@pytest.mark.parametrize("listing", LISTINGS)
def test_real_listings_are_handled_or_refused_by_name(data, tmp_path, listing):
    for name in (data / "listings" / f"{listing}.txt").read_text().split():
        if "." in name.rpartition("/")[2]:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
    folder = dataset_root(
        next(
            (path for name in ("derivatives", "ds000001-fmriprep") if (path := tmp_path / name).exists()),
            tmp_path,
        )
    )
    found = find_scans(folder, list_participants(folder, Selection())[0])

    def spaces():
        if not any(scan.images for scan in found):
            raise InputError(found[0].problem)
        return [choose(scan, "Schaefer400x17", Images(), {}, False).image.space for scan in found if scan.images]

    if isinstance(LISTINGS[listing], str):
        with pytest.raises(InputError, match=LISTINGS[listing]):
            spaces()
    else:
        assert (len(spaces()), spaces()[-1]) == LISTINGS[listing]
        assert all(scan.confounds for scan in found if scan.images)
