"""Each of the group level's nodes works alone, on the files that docs/embedding.md describes."""

import json
from itertools import count

import numpy as np
import pandas as pd
import pytest

from fairconn.errors import InputError, OutputError, UsageError
from fairconn.interfaces import group
from fairconn.io.cohort_file import write_cohort
from fairconn.models import audit, cross_predict
from fairconn.models.intake import add_group_columns, make_cohort
from fairconn.settings.group import Audit, Phenotypes, Variables
from fairconn.settings.group_level import GroupSettings
from tests.helpers import read_tsv

FITTING = {"repeats": 2, "folds": 4, "permutations": 9}
COMPARE = ("group", "B", "A")


@pytest.fixture
def alone(tmp_path):
    """Run a node in a folder of its own, outside any workflow, and return its outputs."""
    numbers = count()

    def alone(interface):
        folder = tmp_path / f"node{next(numbers)}"
        folder.mkdir()
        return interface.run(cwd=str(folder)).outputs

    return alone


@pytest.fixture
def people(cohort):
    return cohort.people.set_index("participant_id")


@pytest.fixture
def cohort_file(people, tmp_path):
    cohort = make_cohort(people, Variables(targets=["signal"], confounds=["age"], families="family"), Phenotypes())
    return write_cohort(tmp_path / "cohort.json", add_group_columns(cohort, people, ["group"], Phenotypes()))


@pytest.fixture
def edge_dir(cohort, people, edges, tmp_path):
    """Edges as a lab would write them, in another order than the cohort's."""
    folder = tmp_path / "edges"
    folder.mkdir()
    np.save(folder / "edges.npy", edges[::-1])
    (folder / "edges.json").write_text(
        json.dumps({"participant_id": list(people.index[::-1]), "regions": cohort.regions})
    )
    return folder


@pytest.fixture
def plan(alone, dataset, tmp_path):
    def plan(**settings):
        settings = GroupSettings.from_values({"connectomes": dataset / "connectomes.npz"} | settings)
        return alone(group.PlanGroup(input_dir=dataset, output_dir=tmp_path / "out", settings=settings))

    return plan


def test_a_labs_own_files_go_through_the_nodes(alone, cohort_file, edge_dir, people, edges):
    settings = GroupSettings.from_values(FITTING)
    retraining = Audit(compare=[COMPARE], mitigation=True)

    study_dir = alone(group.PrepareStudy(cohort_file=cohort_file, edge_dirs=edge_dir, settings=settings)).study_dir
    for job in (1, 0):
        alone(group.FitBlocks(study_dir=study_dir, job=job, n_jobs=2))
    prediction_dir = alone(group.ScorePredictions(study_dir=study_dir)).stage_dir
    inputs = {"cohort_file": cohort_file, "prediction_dir": prediction_dir, "audit": retraining}
    tested = alone(group.MatchAndTest(**inputs))
    alone(group.Retrain(study_dir=study_dir, matched_file=tested.matched_file, audit=retraining))
    audit_dir = alone(group.ScoreRetraining(audit_dir=tested.stage_dir, study_dir=study_dir, **inputs)).stage_dir

    expected = cross_predict(edges, people["signal"], people[["age"]], families=people["family"], **FITTING)
    np.testing.assert_allclose(
        read_tsv(f"{prediction_dir}/predictions.tsv")["predicted"], expected.predictions["predicted"]
    )
    tables = audit(expected, people, COMPARE, mitigation=True)
    for name in ("fairness", "mitigation"):
        np.testing.assert_allclose(read_tsv(f"{audit_dir}/{name}.tsv")["p"], tables[name]["p"])


def test_the_edges_that_are_read_are_plain_files(alone, plan, cohort, edges):
    (edge_dir,) = alone(group.ReadConnectomes(source_files=plan().source_files)).edge_dirs
    with open(f"{edge_dir}/edges.json") as stream:  # noqa: PTH123
        described = json.load(stream)
    np.testing.assert_allclose(np.load(f"{edge_dir}/edges.npy"), edges, atol=1e-6)
    assert described["participant_id"] == list(cohort.people["participant_id"])


def test_quality_is_assessed_and_published_alone(alone, plan, tmp_path):
    planned = plan(motion_column="motion")
    edge_dirs = alone(group.ReadConnectomes(source_files=planned.source_files)).edge_dirs
    stage = alone(group.AssessCohort(cohort_files=planned.cohort_files, edge_dirs=edge_dirs, settings=planned.settings))
    assert not (tmp_path / "out/group").exists()

    published = alone(group.Publish(plan_file=planned.plan_file, quality_dir=stage.stage_dir))

    assert published.report_file == str(tmp_path / "out/group/main/report.html")
    assert read_tsv(tmp_path / "out/group/main/qc_strategies.tsv")["included"].item() == 160


def test_nothing_is_published_over_another_jobs_results(alone, plan, study, tmp_path):
    planned = plan(targets=["noise"])
    folder, _ = study(out=tmp_path / "out")
    before = (folder / "accuracy.tsv").read_text()
    with pytest.raises(OutputError, match="Another job changed the analysis 'main'"):
        alone(group.Publish(plan_file=planned.plan_file))
    assert (folder / "accuracy.tsv").read_text() == before


def test_connectomes_that_change_after_the_plan_are_refused(alone, plan, dataset, tmp_path):
    copy = tmp_path / "connectomes.npz"
    copy.write_bytes((dataset / "connectomes.npz").read_bytes())
    planned = plan(connectomes=copy)
    with np.load(copy) as matrices:
        halved = {name: matrix / 2 for name, matrix in matrices.items()}
    np.savez(copy, **halved)
    with pytest.raises(InputError, match="changed while they were being read"):
        alone(group.ReadConnectomes(source_files=planned.source_files))


def test_files_that_do_not_belong_together_are_refused(alone, cohort_file, edge_dir, cohort, study):
    described = {"participant_id": [f"other{number}" for number in range(160)], "regions": cohort.regions}
    (edge_dir / "edges.json").write_text(json.dumps(described))
    with pytest.raises(InputError, match="The edges lack sub-001"):
        alone(group.PrepareStudy(cohort_file=cohort_file, edge_dirs=edge_dir, settings=GroupSettings.from_values({})))

    of_fewer, _ = study("--targets", "signal", "--participant-label", *pd.unique(cohort.people["participant_id"][:100]))
    with pytest.raises(InputError, match="of other people than the cohort"):
        alone(group.MatchAndTest(cohort_file=cohort_file, prediction_dir=of_fewer, audit=Audit(compare=[COMPARE])))


def test_a_missing_input_is_named(alone):
    with pytest.raises(UsageError, match="FitBlocks needs the input 'study_dir'"):
        alone(group.FitBlocks())
