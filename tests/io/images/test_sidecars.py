"""Where the repetition time comes from."""

import json

import pytest

from fairconn.io.images import find_repetition_time, sidecars_of
from tests.io.helpers import refused


@pytest.fixture
def image(tmp_path):
    return tmp_path / "bold.nii.gz"


def test_the_header_serves_where_there_is_no_sidecar(image):
    assert find_repetition_time(image, 0.72, sidecars_of(image)) == (0.72, [])


def test_the_sidecar_wins_with_a_note(image):
    image.with_name("bold.json").write_text(json.dumps({"RepetitionTime": 2}))
    seconds, notes = find_repetition_time(image, 1.0, sidecars_of(image))
    assert seconds == 2
    assert notes == ["The header gives a repetition time of 1 s; the sidecar's 2 s was used."]


@pytest.mark.parametrize("in_header", [None, 0.0, 2000.0])
def test_an_impossible_repetition_time_is_refused(image, in_header):
    with refused("between 0.05 and 20 are needed"):
        find_repetition_time(image, in_header, sidecars=[])


def test_a_sidecar_that_links_to_nothing_does_not_leave_it_to_the_header(image):
    image.with_name("bold.json").symlink_to("annex/gone")
    with refused("bold.json is a link to annex/gone"):
        find_repetition_time(image, 1.0, sidecars_of(image))
