"""The group level as a workflow in a lab's own pipeline."""

import shutil

import pytest

from fairconn.errors import UsageError
from fairconn.pipelines.group import init_group_wf
from tests.helpers import read_tsv

from nipype import Function, Node, Workflow  # isort: skip

# The settings of the fixture `study`.
PLAIN = {"families": "none", "unadjusted": ["site"]}
QUICK = {"targets": ["signal", "gap"], "repeats": 1, "folds": 4, "permutations": 0, "lookalikes": "unrelated"} | PLAIN
COMPARE = ("--compare", "group", "B", "A")


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def run_in(folder, workflow):
    workflow.base_dir = folder / "nipype"
    workflow.config["execution"]["crashdump_dir"] = str(folder / "crashes")
    workflow.run()


def test_building_changes_nothing(study, dataset, tmp_path):
    study(*COMPARE, out=tmp_path / "out")
    before = snapshot(tmp_path)

    init_group_wf(dataset, tmp_path / "out", connectomes=dataset / "connectomes.npz", **QUICK)
    init_group_wf(dataset, tmp_path / "out", connectomes=dataset / "connectomes.npz", overwrite=True, seed=1, **QUICK)
    init_group_wf(dataset, tmp_path / "new", connectomes=dataset / "connectomes.npz", **QUICK)

    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"modle": "krr"}, "Did you mean 'model'"),
        ({"svr_c": 1}, "`svr_c` has no effect"),
        ({"match_on": ["age"]}, "`match_on` has no effect without `compare`"),
        ({"reports_only": True}, "`reports_only` has no effect"),
        ({"use_plugin": "slurm.yml"}, "`use_plugin` has no effect"),
        ({"jobs": 0}, "at least 1"),
    ],
)
def test_wrong_settings_are_refused_when_it_is_built(settings, words):
    with pytest.raises(UsageError, match=words):
        init_group_wf(**QUICK, **settings)


def test_the_data_may_come_from_an_earlier_node(study, dataset, tmp_path):
    def deliver(source, place):
        import shutil

        shutil.copytree(source, place)
        return place, f"{place}/connectomes.npz"

    first = Node(Function(["source", "place"], ["folder", "connectomes"], deliver), "deliver")
    first.inputs.trait_set(source=str(dataset), place=str(tmp_path / "later"))
    group = init_group_wf(output_dir=tmp_path / "lab", **QUICK)
    workflow = Workflow("lab_wf")
    workflow.connect([(first, group, [("folder", "inputnode.input_dir"), ("connectomes", "inputnode.connectomes")])])

    run_in(tmp_path, workflow)

    expected = (study()[0] / "predictions.tsv").read_text()
    assert (tmp_path / "lab/group/main/predictions.tsv").read_text() == expected


def test_a_labs_own_predictions_may_be_connected(study, dataset, tmp_path):
    folder, _ = study(*COMPARE)
    workflow = init_group_wf(dataset, tmp_path / "lab", compare=[COMPARE[1:]], **PLAIN)
    workflow.inputs.inputnode.predictions = str(folder / "predictions.tsv")

    run_in(tmp_path, workflow)

    theirs = read_tsv(tmp_path / "lab/group/main/fairness.tsv").sort_values(["target", "metric"])
    assert list(theirs["p"]) == pytest.approx(
        list(read_tsv(folder / "fairness.tsv").sort_values(["target", "metric"])["p"])
    )


def test_it_reuses_the_commands_predictions(study, dataset, tmp_path, monkeypatch):
    folder, _ = study(out=tmp_path / "out")
    shutil.rmtree(tmp_path / "out/.work")
    monkeypatch.setattr("fairconn.interfaces.group.connectomes.read_edges", None)
    connectomes = dataset / "connectomes.npz"

    run_in(tmp_path, init_group_wf(dataset, tmp_path / "out", connectomes=connectomes, compare=[COMPARE[1:]], **QUICK))

    assert read_tsv(folder / "fairness.tsv")["p"].notna().all()


def test_a_second_run_takes_nothing_from_nipypes_cache(study, dataset, cohort, tmp_path):
    table = tmp_path / "people.csv"
    settings = QUICK | {"connectomes": dataset / "connectomes.npz", "phenotypes": table, "overwrite": True}
    for people in (cohort.people, cohort.people.assign(signal=cohort.people["noise"])):
        people.to_csv(table, index=False)
        run_in(tmp_path, init_group_wf(dataset, tmp_path / "lab", **settings))
        for path in (tmp_path / "nipype").rglob("*.tsv"):
            path.unlink()

    expected = (study("--phenotypes", table)[0] / "predictions.tsv").read_text()
    assert (tmp_path / "lab/group/main/predictions.tsv").read_text() == expected


def test_quality_control_and_prediction_share_an_analysis(dataset, tmp_path):
    source = {"connectomes": dataset / "connectomes.npz"}
    workflow = Workflow("lab_wf")
    quality = init_group_wf(dataset, tmp_path / "lab", "quality", **source)
    workflow.add_nodes([quality, init_group_wf(dataset, tmp_path / "lab", "prediction", **source, **QUICK)])
    run_in(tmp_path, workflow)
    assert {"qc_people.tsv", "accuracy.tsv"} <= {path.name for path in (tmp_path / "lab/group/main").iterdir()}


def test_a_relative_path_in_the_inputnode_is_refused(dataset, tmp_path):
    workflow = init_group_wf(dataset, connectomes=dataset / "connectomes.npz", **QUICK)
    workflow.inputs.inputnode.output_dir = "results"
    with pytest.raises(RuntimeError, match="'output_dir' is the relative path results"):
        run_in(tmp_path, workflow)


def test_bad_data_fail_the_run_and_are_named(dataset, tmp_path):
    workflow = init_group_wf(dataset, tmp_path / "lab", connectomes=dataset / "connectomes.npz", targets=["signl"])
    with pytest.raises(RuntimeError, match="Did you mean 'signal'"):
        run_in(tmp_path, workflow)
    assert '"exit_code": 64' in (tmp_path / "nipype/group_wf/plan/failure.json").read_text()
    assert not (tmp_path / "lab").exists()
