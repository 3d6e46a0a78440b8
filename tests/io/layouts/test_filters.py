"""Selecting scans by their entities."""

import json

import pytest

from fairconn.io.layouts import passes, read_filters
from fairconn.settings.common import Selection
from tests.io.helpers import refused


def save_filters(folder, **entities):
    path = folder / "filters.json"
    path.write_text(json.dumps({"bold": entities}))
    return path


def test_a_filter_file_of_fmripreps_is_translated_and_the_flags_win(tmp_path):
    path = save_filters(tmp_path, datatype="func", run=[1, 2], acquisition=None, task="nback")
    filters = read_filters(Selection(task_id=("task-rest",)), path)
    assert filters == {"run": ["1", "2"], "acq": [""], "task": ["rest"]}


def test_an_unknown_entity_is_refused(tmp_path):
    with refused("unknown entity 'sesion'. Did you mean 'session'"):
        read_filters(Selection(), save_filters(tmp_path, sesion="1"))


@pytest.mark.parametrize(
    ("entities", "filters", "expected"),
    [
        ({"run": "01"}, {"run": ["1"]}, True),
        ({"run": "10"}, {"run": ["1"]}, False),
        ({"ses": "01"}, {"ses": ["1"]}, False),
        ({}, {"run": [""]}, True),
        ({"run": "1"}, {"run": [""]}, False),
        ({"run": "1"}, {"run": ["*"]}, True),
        ({}, {"run": ["*"]}, False),
        ({"space": "T1w"}, {"space": ["fsLR"]}, True),  # not among the keys that are applied
    ],
)
def test_what_passes(entities, filters, expected):
    assert passes(entities, filters, keys=("ses", "run")) == expected
