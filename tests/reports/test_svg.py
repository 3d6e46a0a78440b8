"""Marks land where their data say."""

import base64
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from fairconn.reports import svg


def elements(plot, tag):
    return ElementTree.fromstring(svg.draw(plot)).findall(f".//{{http://www.w3.org/2000/svg}}{tag}")


def first_mark(plot):
    return elements(plot, "path")[0].get("d")


def texts(plot):
    return [element.text for element in elements(plot, "text")]


@pytest.mark.parametrize(
    ("values", "limits"),
    [([0, 10, np.nan, np.inf], (-0.5, 10.5)), ([4, 4], (3.8, 4.2)), ([0], (-1, 1)), ([np.nan], (-0.05, 1.05))],
)
def test_limits_hold_the_finite_values_and_never_coincide(values, limits):
    assert svg.span(values) == pytest.approx(limits)


def test_numbers_run_upwards_and_missing_points_are_left_out():
    plot = svg.Plot((0, 10), (0, 1), width=200, height=100)
    plot.points([1, 5, 10], [0.25, np.nan, 1])

    assert first_mark(plot) == "M20.0 75.0h0M200.0 0.0h0"


def test_names_run_downwards():
    plot = svg.Plot((0, 1), ["first", "second"], width=100, height=40)
    plot.segments(0, [0, 1], [0.5, 1], [0, 1])

    assert first_mark(plot) == "M0.0 10.0L50.0 10.0M0.0 30.0L100.0 30.0"


@pytest.mark.parametrize(("place", "steps"), [({"x": 2}, "M40.0 100.0L40.0 0.0"), ({"y": 0.1}, "M0.0 90.0L200.0 90.0")])
def test_a_rule_crosses_the_panel(place, steps):
    plot = svg.Plot((0, 10), (0, 1), width=200, height=100)
    plot.rule(**place)

    assert first_mark(plot) == steps


def test_ticks_are_round_numbers():
    assert texts(svg.Plot((-0.13, 0.93), [""])) == ["0", "0.2", "0.4", "0.6", "0.8"]


def test_only_marks_that_are_drawn_join_the_legend():
    plot = svg.Plot([""], [""])
    plot.points([0], [0], label="<drawn>")
    plot.points([np.nan], [0], label="missing")

    assert texts(plot) == ["<drawn>"]


def test_names_are_slanted_only_where_they_would_touch():
    names = ["Default", "Control", "Visual"]

    assert "rotate(-45" in svg.draw(svg.Plot(names, [""], width=100))
    assert "rotate(-45" not in svg.draw(svg.Plot(names, [""], width=400))


def test_an_image_runs_through_its_palette_with_grey_for_missing_and_white_for_blank():
    plot = svg.Plot([""], [""])
    values = np.array([[-5, -1, 1, np.nan, 0]])
    plot.image(values, (-1, 1), ["#0000ff", "#ff0000"], blank=values == 0)

    png = base64.b64decode(elements(plot, "image")[0].get("href").split(",")[1])
    pixels = np.array(Image.open(io.BytesIO(png)).convert("RGB"))
    assert pixels[0].tolist() == [[0, 0, 255], [0, 0, 255], [255, 0, 0], [190, 190, 190], [255, 255, 255]]
