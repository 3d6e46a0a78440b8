"""The command, the workflow and Python run one study and one audit, and refuse the same mistakes."""

import numpy as np
import pandas as pd
import pytest

from fairconn.errors import InputError
from fairconn.io.files import write_table
from fairconn.io.model_file import load_model
from fairconn.models import ConnectomeRegressor, audit, cross_predict, match, predict_regions
from fairconn.pipelines.group import init_group_wf
from tests import scans
from tests.helpers import read_tsv, run

TARGETS = ["signal", "gap"]
COMPARE = ("group", "B", "A")
FITTING = {"folds": 4, "permutations": 19, "seed": 3}
RETRAINING = {"training_population": True, "focal_shares": [0, 1], "training_draws": 1, "mitigation": True}
AUDIT_TABLES = ["fairness", "matches", "unmatched", "balance", "diagnostics", "errors", "binned_predictions"]

pytestmark = pytest.mark.filterwarnings("ignore:.*(left out|count as unrelated)")


@pytest.fixture
def people(cohort):
    """The simulated people, in no order, of whom a few lack a confound, a target, both targets, a family or a group."""
    people = cohort.people.set_index("participant_id")
    for column, rows in {"age": [4, 9], "signal": [20, 30], "gap": [30, 40], "family": [50], "group": [60]}.items():
        people.loc[people.index[rows], column] = np.nan
    return people.sample(frac=1, random_state=0)


@pytest.fixture
def X(cohort, edges, people):
    return edges[pd.Index(cohort.people["participant_id"]).get_indexer(people.index)]


@pytest.fixture
def files(dataset, people, tmp_path):
    table = scans.save_table(tmp_path / "people.tsv", people.reset_index())
    return {"phenotypes": table, "connectomes": dataset / "connectomes.npz"}


def as_flags(settings):
    flags = []
    for name, value in settings.items():
        flags.append("--" + name.replace("_", "-"))
        if value is not True:
            flags += list(value) if isinstance(value, list | tuple) else [value]
    return flags


def run_command(dataset, out, settings):
    run(dataset, out, "group", *as_flags(settings))
    return out / "group/main"


def run_workflow(dataset, out, settings):
    if "compare" in settings:
        settings = settings | {"compare": [settings["compare"]]}
    workflow = init_group_wf(dataset, out, jobs=3, **settings)
    workflow.base_dir = out / "nipype"
    workflow.config["execution"]["crashdump_dir"] = str(out)
    workflow.run()
    return out / "group/main"


def assert_same_table(table, path):
    """A table from Python equals the command's, but for the rounding of single-precision edges."""
    written = read_tsv(write_table(path.parent.parent / "python.tsv", table))
    pd.testing.assert_frame_equal(written, read_tsv(path), rtol=1e-3, atol=1e-4, obj=path.name)


@pytest.mark.slow
@pytest.mark.parametrize("holds_out_sites", [False, True])
def test_one_study_and_audit_give_the_same_tables(dataset, files, people, X, tmp_path, holds_out_sites):
    if holds_out_sites:
        terms = ["age", "sex", "sex:age^2"]
        design = {"sites": "site"}
        keywords = {"sites": people["site"]}
    else:
        terms = ["age", "sex", "site"]
        design = keywords = {"repeats": 2}
    study = {"targets": TARGETS, "confounds": terms, "families": "family", "regionwise": True, "save_model": True}
    settings = files | study | design | FITTING | {"compare": COMPARE, "max_cost": 1, "caliper": 1} | RETRAINING

    command = run_command(dataset, tmp_path / "command", settings)
    workflow = run_workflow(dataset, tmp_path / "workflow", settings)
    confounds = people[["age", "sex", "site"]]
    arguments = {"terms": terms, "families": people["family"]} | keywords | FITTING
    result = cross_predict(X, people[TARGETS], confounds, **arguments)
    audited = audit(result, people.sort_values("motion"), COMPARE, max_cost=1, caliper=1, **RETRAINING)

    names = sorted(path.name for path in command.glob("*.tsv"))
    assert names == sorted(path.name for path in workflow.glob("*.tsv"))
    for name in names:
        assert (workflow / name).read_bytes() == (command / name).read_bytes(), name

    assert read_tsv(command / "fairness.tsv")["p"].notna().all()
    assert list(audited) == [*AUDIT_TABLES, "group_accuracy", "training_population", "mitigation"]
    regions = predict_regions(
        X, people[TARGETS], confounds, read_tsv(command / "regions.tsv")["region"].unique(), **arguments
    )
    tables = {
        "predictions": result.predictions,
        "accuracy": result.accuracy,
        "site_accuracy": result.site_accuracy,
        "people": result.people,
        "regions": regions,
    }
    for name, table in (tables | audited).items():
        assert_same_table(table, command / f"{name}.tsv")

    if not holds_out_sites:
        estimator = ConnectomeRegressor(seed=3).fit(X, people[TARGETS], confounds, families=people["family"])
        np.testing.assert_allclose(estimator.model_.weights, load_model(command / "model.npz")[0].weights, atol=1e-3)


def test_ready_made_predictions_give_the_same_audit(dataset, files, people, X, tmp_path):
    theirs = cross_predict(X, people[TARGETS], repeats=2, folds=3, permutations=0).predictions
    theirs = theirs.sample(frac=1, random_state=1)
    theirs.to_csv(tmp_path / "theirs.csv", index=False)
    roles = {"confounds": ["age", "sex"], "families": "family", "sites": "site", "max_cost": 1, "caliper": 1}
    settings = {"predictions": tmp_path / "theirs.csv", "phenotypes": files["phenotypes"], "compare": COMPARE} | roles

    command = run_command(dataset, tmp_path / "command", settings)
    workflow = run_workflow(dataset, tmp_path / "workflow", settings)
    audited = audit(theirs, people, COMPARE, **roles)

    assert read_tsv(command / "fairness.tsv")["p"].notna().all()
    for name in AUDIT_TABLES:
        assert (workflow / f"{name}.tsv").read_bytes() == (command / f"{name}.tsv").read_bytes()
        assert_same_table(audited[name], command / f"{name}.tsv")


def test_match_gives_the_commands_pairs(dataset, files, people, tmp_path):
    settings = {"targets": ["local"], "repeats": 1, "permutations": 0, "compare": COMPARE, "match_on": ["age", "sex"]}
    command = read_tsv(run_command(dataset, tmp_path / "command", files | settings) / "matches.tsv")
    pairs = match(people, "local", COMPARE, match_on=["age", "sex"])
    assert len(pairs) > 20
    assert (
        pairs[["focal", "reference"]].to_numpy().tolist() == command[["focal_id", "reference_id"]].to_numpy().tolist()
    )


@pytest.mark.parametrize(
    ("settings", "for_the_command", "for_python"),
    [
        ({"svr_c": 1}, "--svr-c has no effect", "`svr_c` has no effect"),
        ({"held_out": 2}, "--held-out has no effect", "`held_out` has no effect"),
        ({"deconfound": "target"}, "without --confounds", "without `confounds`"),
        ({"sites": "site", "repeats": 5}, "--repeats has no effect", "`repeats` has no effect"),
        ({"sites": "site", "confounds": ["site"]}, "both --sites and --confounds", "both `sites` and `confounds`"),
        ({"sites": "site", "confounds": ["scanner"]}, "just as --sites does", "just as `sites` does"),
        ({"confounds": ["signal"]}, "both a target and a confound", "both a target and a confound"),
        ({"confounds": ["family"]}, "too many for a category", "too many for a category"),
        ({"confounds": ["site_code"]}, "--categorical 'site_code'", "`categorical` 'site_code'"),
        ({"confounds": ["iq"]}, "--missing-codes 'iq=-9999'", "`missing_codes` 'iq=-9999'"),
        ({"folds": 100}, "Lower --folds", "Lower `folds`"),
    ],
    ids=str,
)
def test_both_refuse_the_same_mistakes(dataset, cohort, edges, tmp_path, settings, for_the_command, for_python):
    people = cohort.people.assign(scanner=cohort.people["site"] + "x", site_code=pd.factorize(cohort.people["site"])[0])
    people["iq"] = people["noise"].mask(people.index == 3, -9999)
    table = scans.save_table(tmp_path / "people.tsv", people)
    keywords = {name: people[value] if name in ("sites", "confounds") else value for name, value in settings.items()}

    with pytest.raises(InputError, match=for_python) as refusal:
        cross_predict(edges, people["signal"], **keywords)
    flags = as_flags({"phenotypes": table, "connectomes": dataset / "connectomes.npz", "targets": "signal"} | settings)
    printed = run(dataset, tmp_path / "out", "group", *flags, code=refusal.value.exit_code)

    assert for_the_command in printed
    assert "--" not in str(refusal.value)
