"""The methods text tells what ran, and nothing else."""

import pytest

from fairconn.reports.methods import describe_recipe, references
from fairconn.reports.wording import counted, in_words
from fairconn.settings.recipe import make_recipes


def describe(**values):
    (recipe,) = make_recipes(values)
    return describe_recipe(recipe.record() | {"version": "1.0"})


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (
            {},
            "(Jenkinson et al. 2002) over 0.3 mm or scaled DVARS over both 1.5 times the run's median "
            "and 4 robust SDs above it were censored, with 1 before and 2 after",
        ),
        ({"fd_type": "power", "dvars_thresh": 0}, "(Power et al. 2012) over 0.3 mm were censored"),
        ({"dummy_scans": 4}, "The first 4 frames were dropped."),
        ({"max_fd": 5}, "Runs with over 50% censored or a displacement of 5 mm or under 10 degrees of freedom"),
        ({"upper_bpf": 0}, "a Butterworth filter of order 2 kept over 0.009 Hz"),
        ({"preset": "li-abcd"}, "a linear trend. Censored frames were then filled by Lomb-Scargle interpolation"),
        ({"preset": "wu-fix"}, "Nothing was regressed out. The series were not filtered."),
        ({"combine_sessions": True}, "averaged over runs and sessions"),
        (
            {"nuisance_regressors": "24P_wmcsf", "extra_regressors": "pulse"},
            "the white-matter mean and the CSF mean with backward differences; six motion parameters with differences "
            "and squares; pulse; a linear trend.",
        ),
    ],
)
def test_a_recipe_is_described(values, words):
    assert words in describe(**values)


def test_a_recipe_without_censoring_does_not_speak_of_it():
    assert "censored" not in describe(preset="wu-fix")


def test_only_cited_papers_are_listed():
    assert references([describe(fd_type="power")]) == ["Power JD, et al. (2012). NeuroImage 59:2142-2154."]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--families", "family"), "tuned within each training set, by leaving one family out."),
        (("--sites", "site"), "4 splits that hold out whole sites"),
        (("--select-top", 9), "kept the 9 strongest edges. The penalty was tuned within each training set, in 5 inner"),
        (("--confounds", "age", "--deconfound", "target"), "and removed from targets."),
        (("--permutations", 9, "--permutation-blocks", "sex"), "9 permutations that stayed within sex"),
    ],
)
def test_a_study_is_described(study, flags, words):
    folder, _ = study(*flags)

    assert words in (folder / "report.html").read_text()


def test_counts_and_lists_read_as_english():
    assert [counted(count, "fold") for count in (0, 1, 2)] == ["0 folds", "1 fold", "2 folds"]
    assert [in_words(list(items)) for items in ("", "a", "ab", "abc")] == ["", "a", "a and b", "a, b and c"]
