"""From a command line to the values that were typed."""

from pathlib import Path

import pytest

from fairconn.cli.parser import build_parser, help_text
from fairconn.errors import UsageError
from fairconn.settings.levels import DECLARED


def parse(flags):
    values = build_parser().values(["in", "out", "group", *flags.split()])
    assert (values.pop("input_dir"), values.pop("output_dir"), values.pop("level")) == (
        Path("in"),
        Path("out"),
        "group",
    )
    return values


@pytest.mark.parametrize(
    ("flags", "values"),
    [
        ("", {}),
        ("--folds 5 --regionwise", {"folds": "5", "regionwise": True}),
        ("--no-detrend", {"detrend": False}),
        ("--targets a b --targets c", {"targets": ["a", "b", "c"]}),
        ("--compare sex F M --compare dx 1 2", {"compare": [["sex", "F", "M"], ["dx", "1", "2"]]}),
        ("--missing-codes -999 -1", {"missing_codes": ["-999", "-1"]}),
        ("-w work --nthreads 2", {"work_dir": "work", "nprocs": "2"}),
    ],
)
def test_only_what_was_typed_is_returned(flags, values):
    assert parse(flags) == values


@pytest.mark.parametrize(
    ("flags", "values"),
    [
        ("--participant_label a_1", {"participant_label": ["a_1"]}),
        ("--motion_column=mean_fd", {"motion_column": "mean_fd"}),
        ("--n_cpus 2 --no_detrend", {"nprocs": "2", "detrend": False}),
        ("--targets __folds _t", {"targets": ["__folds", "_t"]}),
    ],
)
def test_underscores_work_in_flags_and_stay_in_values(flags, values):
    assert parse(flags) == values


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--fd_tresh 1", "Unknown argument '--fd_tresh'. Did you mean '--fd-thresh'?"),
        ("--confg a.toml", "Did you mean '--config'?"),
        ("--permut 5", "Unknown argument '--permut'"),
        ("extra", "Unknown argument 'extra'"),
        ("--compare sex F", "expected 3 arguments. See `fairconn --help`."),
    ],
)
def test_a_mistake_is_named(flags, words):
    with pytest.raises(UsageError) as raised:
        parse(flags)

    assert words in raised.value.message


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("fd_type", "Choices: jenkinson, power. Default: jenkinson."),
        ("l1_ratios", "Default: 0.01 0.1 1.0."),
        ("seed", "Default: 0."),
        ("detrend", "Default: true."),
        ("regionwise", "edges alone."),
        ("sites", "of this column."),
    ],
)
def test_the_help_ends_with_the_choices_and_any_default(name, ending):
    assert help_text(DECLARED[name]).endswith(ending)


def test_the_help_has_every_flag_under_the_titles_of_their_groups():
    text = build_parser().format_help()

    assert "\nWhich data (participant, group):\n" in text
    assert "\nFairness (group):\n" in text
    assert [declared.flag for declared in DECLARED.values() if declared.flag not in text] == []


def test_the_flags_that_wrappers_pass_change_nothing(study):
    plain, _ = study()
    wrapped, _ = study("--skip_bids_validator", "--skip_bids_validation", "--omp-nthreads", 4)
    assert (wrapped / "predictions.tsv").read_text() == (plain / "predictions.tsv").read_text()
