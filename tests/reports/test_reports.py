"""The reports in a real browser."""

import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from fairconn.atlases import geometry
from fairconn.atlases.base import Layer
from tests.helpers import EXAMPLE, fairconn, need, run

BROKEN_FIGURES = """async () => {
    const sources = new Set([...document.querySelectorAll("image")].map(image => image.getAttribute("href")));
    await Promise.all([...sources].map(src => Object.assign(new Image(), {src}).decode()));
    const shown = [...document.querySelectorAll("figure > svg")].filter(figure => figure.checkVisibility());
    return shown.filter(figure => {
        const frame = figure.getBoundingClientRect();
        const texts = [...figure.querySelectorAll(":scope > g > text")].map(text => text.getBoundingClientRect());
        return frame.height < 40 || texts.some(box => box.left < frame.left - 2 || box.right > frame.right + 2);
    }).map(figure => figure.parentElement.textContent);
}"""


@pytest.fixture(scope="module")
def reports(tmp_path_factory, participant_flags):
    out = tmp_path_factory.mktemp("reports")
    fairconn(EXAMPLE, out, *participant_flags, "-p", "18P", "gsr")
    fairconn(EXAMPLE, out, "group", "--analysis", "qc", "--compare", "group", "B", "A")
    (out / "grid.toml").write_text(
        '[grid]\nstrategy = ["18P", "gsr"]\nmodel = ["krr", "cpm"]\nconfounds = {age = ["age"], none = []}\n'
    )
    study = (
        "--targets",
        "signal",
        "gap",
        "noise",
        "--folds",
        4,
        "--repeats",
        1,
        "--regionwise",
        "--config",
        out / "grid.toml",
        "--max-cost",
        1,
    )
    comparisons = "--compare", "group", "B", "A", "--compare", "sex", "F", "M"
    fairconn(EXAMPLE, out, "group", *study, *comparisons, "--training-population", "--patterns", "--mitigation")
    return out


@pytest.fixture(scope="module")
def browser():
    need(shutil.which("chromium"), "chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.mark.parametrize(
    ("name", "figures", "pickers"),
    [("sub-001.html", 2, 1), ("group/qc/report.html", 2, 0), ("group/main/report.html", 12, 12)],
)
def test_report_works_offline(reports, browser, name, figures, pickers):
    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    page.goto((reports / name).as_uri())
    assert page.locator("figure:visible").count() >= figures and page.evaluate(BROKEN_FIGURES) == []
    controls = page.locator("select:visible").element_handles()
    assert len(controls) >= pickers
    for control in controls[::-1]:
        before = page.locator("figure:visible").evaluate_all("shown => shown.map(figure => figure.innerHTML)")
        control.select_option(index=1)
        assert page.locator("figure:visible").evaluate_all("shown => shown.map(figure => figure.innerHTML)") != before
    assert page.evaluate(BROKEN_FIGURES) == [] and problems == [] and "could not be drawn" not in page.content()
    assert name.startswith("sub") or not re.search(r"sub-\d", page.content())


def test_figures_are_saved_with_their_tables_and_can_be_redrawn(reports):
    folder = reports / "group/main"
    page = (folder / "report.html").read_text()
    saved = list((folder / "figures").glob("*.svg"))
    assert len(saved) == page.count("<figure>") and all(
        ElementTree.parse(path).getroot().get("width") for path in saved
    )
    assert all(path.with_suffix(".tsv").exists() for path in saved if not path.name.startswith("profile_"))
    assert all(
        words in page
        for words in ("1 repeat of 4 folds", "Wu J, et al. (2021)", "at most 1 SD", "six motion parameters")
    )
    (folder / "report.html").unlink()
    fairconn(EXAMPLE, reports, "group", "--reports-only")
    assert (folder / "report.html").read_text() == page


def test_a_report_of_400_regions_and_58_targets_stays_under_15_mb(tmp_path):
    fairconn(
        tmp_path / "in",
        "--people",
        90,
        "--regions",
        400,
        "--extra-targets",
        58,
        "--data",
        "connectomes",
        command="fairconn-simulate",
    )
    flags = (
        "--connectomes",
        tmp_path / "in/connectomes.npz",
        "--atlas-file",
        tmp_path / "in/atlas-Simulated_dseg.nii.gz",
        "--regionwise",
    )
    targets = [f"score{number:02}" for number in range(1, 59)]
    run(
        tmp_path / "in",
        tmp_path / "out",
        "group",
        *flags,
        "--targets",
        *targets,
        "--folds",
        2,
        "--repeats",
        1,
        "--permutations",
        20,
        "--compare",
        "sex",
        "F",
        "M",
    )
    page = (tmp_path / "out/group/main/report.html").read_bytes()
    assert len(page) < 15e6 and page.count(b"psychometric profile") == 400


def test_the_brain_picture_keeps_left_front_and_lateral_apart():
    volume = np.zeros((8, 8, 4), int)
    volume[:2, 4:], volume[:2, :4], volume[2:4], volume[4:] = 1, 2, 3, 4
    affine = np.diag([10.0, 10, 10, 1])
    affine[0, 3] = -35
    pixels = geometry.picture(Layer("toy", list("abcd"), volume=volume, affine=affine))
    views = pixels[len(pixels) // 8]
    assert list(dict.fromkeys(views[views > 0])) == [1, 2, 3, 4]
