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
    """An OUTPUT with the participants' reports, one of the cohort's QC, and one with every section of a study."""
    out = tmp_path_factory.mktemp("reports")
    fairconn(EXAMPLE, out, *participant_flags, "-p", "18P", "gsr")
    fairconn(EXAMPLE, out, "group", "--analysis", "qc", "--compare", "group", "B", "A")
    grid = '[grid]\nstrategy = ["18P", "gsr"]\nmodel = ["krr", "cpm"]\nconfounds = {age = ["age"], none = []}\n'
    (out / "grid.toml").write_text(grid)
    fairconn(
        *(EXAMPLE, out, "group", "--config", out / "grid.toml"),
        *("--targets", "signal", "gap", "noise", "--folds", 4, "--repeats", 1, "--regionwise"),
        *("--compare", "group", "B", "A", "--compare", "sex", "F", "M", "--max-cost", 1),
        *("--training-population", "--patterns", "--mitigation"),
    )
    return out


@pytest.fixture(scope="module")
def browser():
    need(shutil.which("chromium"), "chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def visible_figures(page):
    return page.locator("figure:visible").evaluate_all("shown => shown.map(figure => figure.innerHTML)")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least_figures", "least_pickers"),
    [("sub-001.html", 2, 1), ("group/qc/report.html", 2, 0), ("group/main/report.html", 12, 12)],
)
def test_report_works_offline(reports, browser, name, least_figures, least_pickers):
    page = browser.new_page()
    problems = []
    requested = []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: requested.append(request.url))

    page.goto((reports / name).as_uri())

    assert len(visible_figures(page)) >= least_figures
    assert page.evaluate(BROKEN_FIGURES) == []
    pickers = page.locator("select:visible").element_handles()
    assert len(pickers) >= least_pickers
    # A picker hides those inside it, so the last goes first.
    for picker in reversed(pickers):
        before = visible_figures(page), page.inner_text("body")
        picker.select_option(index=1)
        assert (visible_figures(page), page.inner_text("body")) != before
    assert page.evaluate(BROKEN_FIGURES) == []
    assert problems == []
    assert [url for url in requested if not url.startswith(("file:", "data:"))] == []
    assert "could not be drawn" not in page.content()
    if name.startswith("group"):
        assert not re.search(r"sub-\d", page.content())


@pytest.mark.slow
def test_figures_are_saved_with_their_tables_and_can_be_redrawn(reports):
    folder = reports / "group/main"
    page = (folder / "report.html").read_text()
    saved = list((folder / "figures").glob("*.svg"))
    assert len(saved) == page.count("<figure>")
    for path in saved:
        assert ElementTree.parse(path).getroot().get("width")
        # The profiles' numbers are in regions.tsv.
        assert path.with_suffix(".tsv").exists() or path.name.startswith("profile_")
    for words in ("1 repeat of 4 folds", "Wu J, et al. (2021)", "at most 1 SD", "six motion parameters"):
        assert words in page

    (folder / "report.html").unlink()
    fairconn(EXAMPLE, reports, "group", "--reports-only")
    assert (folder / "report.html").read_text() == page


@pytest.mark.slow
def test_a_report_of_400_regions_and_58_targets_stays_under_15_mb(tmp_path):
    cohort = tmp_path / "in"
    size = ("--people", 90, "--regions", 400, "--extra-targets", 58)
    fairconn(cohort, *size, "--data", "connectomes", command="fairconn-simulate")
    targets = [f"score{number:02}" for number in range(1, 59)]

    run(
        *(cohort, tmp_path / "out", "group", "--connectomes", cohort / "connectomes.npz"),
        *("--atlas-file", cohort / "atlas-Simulated_dseg.nii.gz", "--regionwise", "--targets", *targets),
        *("--folds", 2, "--repeats", 1, "--permutations", 20, "--compare", "sex", "F", "M"),
    )

    page = (tmp_path / "out/group/main/report.html").read_bytes()
    assert len(page) < 15e6
    assert page.count(b"psychometric profile") == 400


def test_the_brain_picture_keeps_left_front_and_lateral_apart():
    volume = np.zeros((8, 8, 4), int)
    volume[:2, 4:] = 1
    volume[:2, :4] = 2
    volume[2:4] = 3
    volume[4:] = 4
    affine = np.diag([10.0, 10, 10, 1])
    affine[0, 3] = -35
    pixels = geometry.picture(Layer("toy", list("abcd"), volume=volume, affine=affine))
    views = pixels[len(pixels) // 8]
    assert list(dict.fromkeys(views[views > 0])) == [1, 2, 3, 4]
