"""An option of the group level works, or is refused."""

import pytest

from tests.helpers import read_tsv, run


@pytest.fixture
def theirs(cohort, tmp_path):
    """Another model's predictions, for two sessions of everybody."""
    people = cohort.people
    table = people[["participant_id"]].assign(observed=people["signal"], predicted=people["local"])
    table.merge(table[:2].assign(session=["1", "2"])["session"], how="cross").to_csv(
        tmp_path / "theirs.csv", index=False
    )
    return tmp_path / "theirs.csv"


def test_labels_select_among_ready_made_predictions(study, theirs):
    folder, _ = study("--predictions", theirs, "--participant-label", *range(1, 31), "--session-label", "ses-2")
    assert sorted(read_tsv(folder / "predictions.tsv")["participant_id"]) == [f"sub-{i:03}" for i in range(1, 31)]
    assert "no prediction for the selected" in study("--predictions", theirs, "--participant-label", "x", code=18)[1]


@pytest.mark.parametrize(
    "flags",
    ["--model ridge", "--permutations 9", "--kind partial", "--task-id rest", "--atlas A", "--fold-columns site"],
)
def test_what_ready_made_predictions_do_not_use_is_refused(study, theirs, flags):
    _, printed = study("--predictions", theirs, *flags.split(), code=64)
    assert f"{flags.split()[0]} has no effect with --predictions" in printed


@pytest.mark.parametrize(
    ("flags", "condition"),
    [
        ("--match-on age", "without --compare"),
        ("--held-out 2", "without --sites"),
        ("--repeats 3 --sites site", "with --sites"),
        ("--folds 3 --fold-columns site", "with your own folds"),
        ("--deconfound target", "without --confounds"),
        ("--permutation-blocks sex", "without --permutations"),
        ("--l1-ratios 0.5", "without --model elastic-net"),
        ("--motion-column motion", "beyond the cohort's QC"),
        ("--timeseries-layout frames-by-regions", "with --connectomes"),
        ("--focal-shares 0.2 --compare group B A", "without --training-population"),
        ("--caliper 1 --matching iterative --compare group B A", "with --matching iterative"),
        ("--max-cost 1 --matching coarsened --compare group B A", "with --matching coarsened"),
        ("--swaps 9 --matching per-fold --compare group B A", "with --matching per-fold"),
        ("--folds 3 --apply-model model.npz", "with --apply-model"),
    ],
)
def test_a_flag_without_effect_is_refused(study, flags, condition):
    folder, printed = study(*flags.split(), code=64)
    assert f"{flags.split()[0]} has no effect {condition}" in printed
    assert not folder.parent.parent.exists()


@pytest.mark.parametrize("flags", ["--confounds age", "--regionwise", "--mitigation --compare group B A"])
def test_what_the_cohorts_qc_does_not_use_is_refused(dataset, tmp_path, flags):
    printed = run(dataset, tmp_path, "group", "--connectomes", dataset / "connectomes.npz", *flags.split(), code=64)
    assert f"{flags.split()[0]} has no effect without --targets" in printed


def test_redrawing_takes_the_same_settings_and_refuses_others(study, tmp_path):
    study("--compare", "group", "B", "A", out=tmp_path)
    study("--compare", "group", "B", "A", "--reports-only", out=tmp_path)
    _, printed = study("--compare", "sex", "F", "M", "--reports-only", out=tmp_path, code=64)
    assert "--compare has no effect with --reports-only" in printed


def test_a_study_file_serves_several_commands_and_its_idle_keys_are_named(study, tmp_path):
    (tmp_path / "study.toml").write_text('motion_column = "motion"\nmatch_on = "age"\nrepeats = 1\npermutations = 0')
    _, printed = study("--config", tmp_path / "study.toml", "--targets", "signal")
    assert "no effect on this command: motion_column, match_on." in printed
