"""Values from flags, study files and Python are converted alike, or refused by name."""

from pathlib import Path

import numpy as np
import pytest

from fairconn.errors import UsageError
from fairconn.settings.common import Execution, gigabytes
from fairconn.settings.group import Audit, Phenotypes
from fairconn.settings.levels import DECLARED, GROUPS
from fairconn.settings.participant import Censoring, Denoising, Dense, Parcels


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("folds", " 5 ", 5),
        ("folds", np.int64(2), 2),
        ("fd_thresh", 1, 1.0),
        ("max_censored", "1", 1.0),
        ("dummy_scans", 4, "4"),
        ("model", "KRR", "krr"),
        ("svr_c", None, None),
        ("detrend", False, False),
        ("targets", "age", ("age",)),
        ("missing_codes", [-999, "x"], ("-999", "x")),
        ("nuisance_regressors", ["24p", "GSR"], ("24P", "gsr")),
        ("compare", [["dx", 1, 2], ("sex", "F", "M")], (("dx", "1", "2"), ("sex", "F", "M"))),
    ],
)
def test_a_value_takes_its_declared_type(name, given, expected):
    converted = DECLARED[name].convert(given)

    assert converted == expected
    assert type(converted) is type(expected)


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("folds", 2.5, "--folds takes a whole number; found '2.5'"),
        ("folds", 1, "--folds must lie between 2 and inf; found 1"),
        ("folds", None, "takes one value"),
        ("folds", True, "takes one value"),
        ("folds", [5], "takes one value"),
        ("fd_thresh", "0,3", "a number with a decimal point"),
        ("fd_thresh", -0.1, "must lie between 0 and inf"),
        ("fd_thresh", "nan", "must lie between"),
        ("fd_thresh", "inf", "must lie between"),
        ("max_censored", 50, "must lie between 0 and 1"),
        ("model", "rigde", "Did you mean 'ridge'?"),
        ("detrend", "false", "true or false, without quotes"),
        ("targets", [["age"]], "takes one value"),
        ("compare", ["sex", "F", "M"], "Each --compare takes COLUMN FOCAL REFERENCE; found 'sex'"),
    ],
)
def test_a_wrong_value_is_refused(name, given, words):
    with pytest.raises(UsageError) as raised:
        DECLARED[name].convert(given)

    assert words in raised.value.message


def test_paths_become_absolute_and_atlas_names_stay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    assert Phenotypes(phenotypes=["a.tsv", Path("~/b.tsv")]).phenotypes == (tmp_path / "a.tsv", tmp_path / "home/b.tsv")
    assert Parcels(atlases=["Schaefer100x7", "own.nii"]).atlases == ("Schaefer100x7", str(tmp_path / "own.nii"))


def test_a_group_takes_its_own_keys_and_records_them_as_json():
    audit = Audit.from_values({"compare": [("sex", "F", "M")], "swaps": "9", "folds": 3})

    assert audit == Audit(compare=(("sex", "F", "M"),), swaps=9)
    assert audit.record()["compare"] == [["sex", "F", "M"]]
    assert Phenotypes(phenotypes="/data/a.tsv").record()["phenotypes"] == ["/data/a.tsv"]


@pytest.mark.parametrize("group", GROUPS)
def test_a_record_gives_its_settings_back(group):
    assert group.from_values(group().record()) == group()


@pytest.mark.parametrize(
    ("group", "values", "words"),
    [
        (Censoring, {"dummy_scans": "some"}, "a number of frames or `auto`"),
        (Censoring, {"band_stop_min": 12}, "must be below --band-stop-max"),
        (Censoring, {"band_stop_min": 0.31, "band_stop_max": 0.43}, "in breaths per minute"),
        (Censoring, {"dvars_type": "standardized", "dvars_thresh": 50}, "a limit of 50 would flag nothing"),
        (Denoising, {"lower_bpf": 0.08}, "must be below --upper-bpf"),
        (Dense, {"smoothing": 6}, "Add --write-dense"),
        (Execution, {"mem": "lots"}, "a size such as 8G"),
        (Execution, {"mem": "0G"}, "a size such as 8G"),
    ],
)
def test_values_that_contradict_each_other_are_refused(group, values, words):
    with pytest.raises(UsageError) as raised:
        group(**values)

    assert words in raised.value.message


@pytest.mark.parametrize(
    ("size", "expected"), [("8G", 8), ("1.5 GiB", 1.5), ("512", 0.5), ("512mb", 0.5), ("1T", 1024)]
)
def test_memory_sizes(size, expected):
    assert gigabytes(size) == expected
