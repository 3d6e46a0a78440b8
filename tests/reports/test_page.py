"""Writing a page: its blocks, its figures' files, and what a failing section leaves behind."""

import numpy as np
import pandas as pd
import pytest

from fairconn.cli.main import main
from fairconn.errors import InputError, ReportError
from fairconn.io.analysis import AnalysisFolder
from fairconn.reports import group, page
from fairconn.reports.page import Bullets, Caution, Figure, Picker, Table, show, write_page
from tests.helpers import read_tsv


def write(folder, **sections):
    write_page(folder / "page.html", "A title", sections, None, folder / "figures")
    return (folder / "page.html").read_text()


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def failing_section(results):
    yield "Drawn before the failure."
    raise KeyError("haufe")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("007", "007"),
        (True, "yes"),
        (np.False_, "no"),
        (None, "n/a"),
        (np.nan, "n/a"),
        (pd.NA, "n/a"),
        (0.012345, "0.0123"),
        (999, "999"),
        (-12345.6, "-12,346"),
    ],
)
def test_values_are_shown_for_reading(value, text):
    assert show(value) == text


def test_text_is_escaped_in_every_block(tmp_path):
    blocks = ["<i>", Bullets(["<i>"]), Caution("<i>"), Table({"<i>": ["<i>"]}, "<i>"), Picker("<i>", {"<i>": ["<i>"]})]

    html = write(tmp_path, Blocks=lambda results: blocks)

    assert "<i>" not in html
    assert html.count("&lt;i&gt;") == 9


def test_an_empty_section_is_left_out(tmp_path):
    html = write(tmp_path, Absent=lambda results: [], Present=lambda results: ["Some text."])

    assert "<h2>Present</h2>" in html
    assert "Absent" not in html


def test_figures_inside_pickers_are_saved_with_their_tables(tmp_path):
    inner = Picker("Target", {"age": [Figure("inner", "<svg>1</svg>", "", {"r": [0.5]})]})
    blocks = [Figure("outer", "<svg>2</svg>", ""), Picker("Comparison", {"B vs A": [inner]})]

    write(tmp_path, Figures=lambda results: blocks)

    assert names_in(tmp_path / "figures") == {"inner.svg", "inner.tsv", "outer.svg"}
    assert (tmp_path / "figures/inner.svg").read_text() == "<svg>1</svg>"
    assert read_tsv(tmp_path / "figures/inner.tsv")["r"].tolist() == [0.5]


def test_failing_sections_are_named_after_the_rest_is_written(tmp_path):
    def refusing_section(results):
        raise InputError("The atlas is gone.\nGive --atlas-file.")

    with pytest.raises(ReportError) as raised:
        write(tmp_path, Patterns=failing_section, Regions=refusing_section, Methods=lambda results: ["Drawn after."])

    message = raised.value.message
    assert str(tmp_path / "page.html") in message
    assert "'Patterns' (KeyError: 'haufe'), 'Regions' (InputError: The atlas is gone. Give --atlas-file.)" in message
    assert "The results are kept" in message
    assert isinstance(raised.value.__cause__, KeyError)
    html = (tmp_path / "page.html").read_text()
    assert "Drawn before the failure." in html
    assert "Drawn after." in html
    assert html.count("This section could not be drawn") == 2


def test_the_command_fails_with_a_section_and_keeps_its_results(dataset, tmp_path, monkeypatch, capsys):
    command = [str(dataset), str(tmp_path), "group", "--nprocs", "1"]
    study = ["--connectomes", str(dataset / "connectomes.npz"), "--targets", "signal", "--repeats", "1"]
    folder = tmp_path / "group/main"

    with monkeypatch.context() as patch:
        patch.setitem(group.SECTIONS, "Patterns", failing_section)
        assert main([*command, *study]) == 70
        assert read_tsv(folder / "accuracy.tsv")["r"].item() > 0.5
        assert "<h2>Methods</h2>" in (folder / "report.html").read_text()
        assert main([*command, "--reports-only"]) == 70
        assert "'Patterns' (KeyError: 'haufe') could not be drawn" in capsys.readouterr().err

    assert main([*command, "--reports-only"]) == 0
    assert "could not be drawn" not in (folder / "report.html").read_text()


def test_outdated_figures_go_only_once_the_new_report_is_written(study, monkeypatch):
    folder, _ = study()
    current = names_in(folder / "figures")
    (folder / "figures/outdated.svg").write_text("<svg/>")

    def fill_the_disk(path, text):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(page, "write_text", fill_the_disk)
        with pytest.raises(OSError, match="No space"):
            group.write_group_report(AnalysisFolder(folder))
    assert names_in(folder / "figures") == current | {"outdated.svg"}

    group.write_group_report(AnalysisFolder(folder))
    assert names_in(folder / "figures") == current
