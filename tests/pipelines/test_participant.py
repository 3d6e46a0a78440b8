"""The participant level as a lab's workflow, and as the command's."""

import shutil
from pathlib import Path

import pytest

from fairconn.errors import InputError, OutputError, UsageError
from fairconn.pipelines.participant import init_command_wf, init_participant_wf
from fairconn.settings.recipe import ParticipantSettings
from fairconn.study.participant.cohort import plan_cohort
from tests import scans
from tests.helpers import every
from tests.study.participant.small_study import SmallStudy, results, times

from nipype import Function, Node, Workflow  # isort: skip


@pytest.fixture
def small(tmp_path):
    return SmallStudy(tmp_path)


def count_means(output_dir, report_files):
    from pathlib import Path

    return len(list(Path(output_dir).glob("sub-*/func/*desc-mean*_relmat.tsv"))), report_files


def build(small, **settings):
    """Nest the participant level in a lab's workflow, before a node that looks at OUTPUT."""
    participant_wf = init_participant_wf(small.root, small.out, **{"atlases": small.atlas_a} | settings)
    after = Node(Function(["output_dir", "report_files"], ["n_means", "reports"], count_means), "after", overwrite=True)
    lab_wf = Workflow("lab", base_dir=small.folder / "base")
    lab_wf.config["execution"] = {"crashdump_dir": str(small.folder), "poll_sleep_duration": 0.01}
    lab_wf.connect(participant_wf, "outputnode.output_dir", after, "output_dir")
    lab_wf.connect(participant_wf, "outputnode.report_files", after, "report_files")
    return lab_wf


def run_lab(lab_wf, plugin="Linear"):
    """Return the outputs of the lab's last node."""
    graph = lab_wf.run(plugin, plugin_args={"n_procs": 2})
    return next(node for node in graph if node.name == "after").result.outputs


@pytest.mark.slow
@pytest.mark.parametrize("plugin", ["Linear", "MultiProc"])
def test_the_workflow_gives_the_output_of_the_command(small, plugin):
    small.make_restless("sub-02_task-rest_run-2")
    settings = {
        "atlases": [small.atlas_a, small.atlas_b],
        "nuisance_regressors": ["18P", "none"],
        "kinds": ["pearson", "partial"],
        "dummy_scans": 2,
        "write_dense": True,
    }
    flags = ["--atlases", small.atlas_a, small.atlas_b, "-p", "18P", "none", "--kinds", "pearson", "partial"]
    flags += ["--dummy-scans", 2, "--write-dense"]

    outputs = run_lab(build(small, **settings), plugin)
    assert outputs.n_means == 2 * 2 * 2 * 2
    assert [Path(path).name for path in outputs.reports] == ["sub-01.html", "sub-02.html"]
    assert results(small.out) == small.fresh(*flags)

    before = times(small.out)
    assert "(2 already were)" in small.process(*flags)
    assert run_lab(build(small, **settings), plugin).n_means == outputs.n_means
    assert times(small.out) == before


def test_building_changes_nothing(small):
    build(small)
    assert not small.out.exists()

    small.process()
    small.remove_scan("sub-01_task-rest_run-2")
    small.edit_atlas_a()
    before = {path: path.stat().st_mtime_ns for path in small.folder.rglob("*")}
    build(small, overwrite=True, fd_thresh=0.2)
    with pytest.raises(OutputError, match="`overwrite`"):
        build(small)
    assert {path: path.stat().st_mtime_ns for path in small.folder.rglob("*")} == before


@pytest.mark.slow
def test_no_number_comes_from_nipypes_cache(tmp_path):
    small = SmallStudy(tmp_path, people=["01"])
    run_lab(build(small))

    small.edit_confounds_unseen("sub-01_task-rest_run-1")
    run_lab(build(small))
    assert results(small.out) == small.fresh()

    small.edit_atlas_a()
    run_lab(build(small, overwrite=True))
    assert results(small.out) == small.fresh()

    for path in [*every(tmp_path / "base", "outliers.tsv"), *every(tmp_path / "base", "series0.npz")]:
        path.unlink()
    shutil.rmtree(small.out)
    run_lab(build(small))
    assert results(small.out) == small.fresh()


@pytest.mark.slow
@pytest.mark.parametrize("was_finished", [False, True])
def test_inputs_that_change_after_building_are_refused(tmp_path, was_finished):
    small = SmallStudy(tmp_path, people=["01"], scan_names=["task-rest"])
    if was_finished:
        small.process()
    lab_wf = build(small)
    small.edit_confounds_unseen("sub-01_task-rest")
    with pytest.raises(RuntimeError, match="have changed since"):
        run_lab(lab_wf)
    assert not every(small.out, "*relmat.tsv")


@pytest.mark.slow
def test_a_participant_who_fails_loses_the_old_mean_and_stops_what_follows(small):
    small.process()
    image = small.image("sub-01_task-rest_run-2")
    image.write_bytes(image.read_bytes()[:3000])
    with pytest.raises(RuntimeError, match="truncated or damaged"):
        run_lab(build(small))
    assert small.people_used() == ["sub-02"]
    assert not (small.folder / "base/lab/after").exists()


def test_a_participant_who_cannot_be_planned_is_named(small):
    with pytest.raises(InputError, match=r"sub-03: .* no preprocessed BOLD series"):
        build(small, participant_label=["01", "03"])


@pytest.mark.parametrize(
    ("name", "value"), [("nprocs", 2), ("mem", "8G"), ("work_dir", "w"), ("use_plugin", "p"), ("reports_only", True)]
)
def test_settings_of_the_command_alone_are_refused(small, name, value):
    with pytest.raises(UsageError, match=f"`{name}` has no effect in a workflow"):
        build(small, **{name: value})


@pytest.mark.parametrize(
    ("settings", "cpus", "gigabytes"),
    [
        ({"nprocs": 1}, 1, 0.35),
        ({"nprocs": 4}, 2, 0.7),
        ({"nprocs": 16}, 3, 1.05),
        ({"nprocs": 4, "participant_label": "01"}, 3, 1.05),
        ({"nprocs": 16, "mem": "1.5G"}, 2, 0.7),
        ({"nprocs": 16, "mem": "1.5G", "write_dense": True}, 1, 0.7),
        ({"nprocs": 16, "use_plugin": "slurm.yml"}, 1, 0.35),
    ],
)
def test_the_command_shares_spare_cpus_among_its_participants(tmp_path, settings, cpus, gigabytes):
    small = SmallStudy(tmp_path, scan_names=[f"task-rest_run-{number}" for number in (1, 2, 3)])
    values = {"atlases": small.atlas_a, "mem": "64G"} | settings
    cohort = plan_cohort(small.root, small.out, ParticipantSettings.from_values(values))
    workflow = init_command_wf(cohort.plans, tmp_path)

    names = workflow.list_node_names()
    assert [name.split("_")[1] for name in names] == [plan.participant for plan in cohort.plans]
    for node in map(workflow.get_node, names):
        assert node.n_procs == node.inputs.cpus == cpus
        assert node.mem_gb == pytest.approx(gigabytes)


@pytest.mark.slow
def test_runs_that_are_spread_over_cpus_give_the_same_files(tmp_path):
    small = SmallStudy(tmp_path, people=["01"])
    small.process("--nprocs", 2)
    assert results(small.out) == small.fresh()


@pytest.mark.slow
def test_surface_data_with_tissue_signals_from_a_volume(tmp_path):
    small = SmallStudy(tmp_path, people=[])
    name = "ses-1_task-rest_run-1"
    tree = small.root / "sub-01/ses-1/files/MNINonLinear"
    values, _ = scans.make_run(labels=scans.grayordinates()[1])
    scans.save_dtseries(tree / f"Results/{name}/{name}_Atlas.dtseries.nii", values, 2)
    scans.save_volume(tree / f"Results/{name}/{name}.nii.gz", scans.make_run(1)[0])
    (tree / f"Results/{name}/Movement_Regressors.txt").write_text("0 0 0 0 0 0\n" * 200)
    for tissue, code in (("wm", 1), ("vent", 2)):
        scans.save_volume(tree / f"{tissue}_2mm_01_mask_eroded.nii.gz", (code == scans.LABELS).astype("uint8"))
    atlas = scans.save_dlabel(tmp_path)

    run_lab(build(small, atlases=atlas, space="fsLR", dvars_thresh=0))
    assert len(every(small.out, "*desc-mean_relmat.tsv")) == 1
    assert results(small.out) == small.fresh("--atlases", atlas, "--space", "fsLR", "--dvars-thresh", 0)
