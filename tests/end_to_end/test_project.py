"""The demo, the docs, the examples and the outside validators."""

import json
import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fairconn.cli import describe
from fairconn.cli.parser import build_parser
from tests.helpers import BIN, EXAMPLE, ROOT, every, fairconn, matrix, read_tsv, run

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def shell(tmp_path):
    """Run a script as a user would, from a folder that has the examples, and fail if it tries to connect."""
    (tmp_path / "bids_examples").symlink_to(ROOT / "bids_examples")
    # Python's own workers are started through a Unix socket, whose address is a text and not a host and port.
    hook = (
        "lambda event, args: (event == 'socket.getaddrinfo' "
        "or event == 'socket.connect' and type(args[1]) is tuple) and "
        f"open({str(tmp_path / 'connected')!r}, 'w').close()"
    )
    (tmp_path / "hook").mkdir()
    (tmp_path / "hook/sitecustomize.py").write_text(f"import sys\nsys.addaudithook({hook})\n")

    def shell(script):
        environment = {
            "PATH": f"{BIN}:/usr/bin:/bin",
            "HOME": str(tmp_path / "home"),
            "PYTHONPATH": str(tmp_path / "hook"),
        }
        done = subprocess.run(["bash", "-euc", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0 and "could not be drawn" not in done.stderr, done.stdout + done.stderr
        assert not (tmp_path / "connected").exists() and not (tmp_path / "home").exists()
        return done.stdout

    return shell


def test_the_demo_finds_what_was_planted_and_nothing_else(shell, tmp_path):
    printed = shell("fairconn-simulate cohort --people 400; bash bids_examples/demo.sh cohort results")
    folder = tmp_path / "results/group/main"
    assert printed.strip().endswith(str(folder / "report.html"))
    assert read_tsv(folder / "accuracy.tsv").set_index("target")["predictable"].to_dict() == {
        "signal": True,
        "gap": True,
        "noise": False,
    }
    found = read_tsv(folder / "fairness.tsv").query("q <= 0.05")
    assert found[["target", "metric"]].to_numpy().tolist() == [["gap", "pcod"], ["gap", "r"], ["gap", "error"]]
    assert (found["adjusted_gap"] > 0).all()
    assert "% larger for group B than for group A" in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh") or blocks(page, "python")], ids=lambda page: page.name
)
def test_the_docs_examples_run(shell, page):
    """Blocks marked `sh` and `python` run. Those marked `console` need outside data or a cluster."""
    script = "\n".join([*blocks(page, "sh"), "python -c " + shlex.quote("\n".join(blocks(page, "python")))])
    assert shell(script)


def test_the_docs_other_commands_parse_and_their_links_hold():
    commands = [
        line for page in PAGES for block in blocks(page, "console") for line in block.replace("\\\n", "").splitlines()
    ]
    ours = [
        shlex.split(line.removeprefix("$ "))[1:] for line in commands if line.removeprefix("$ ").startswith("fairconn ")
    ]
    assert len(ours) > 3 and all(build_parser().values(words)["level"] in ("participant", "group") for words in ours)
    for page in PAGES:
        assert all(
            (page.parent / target).exists() for target in re.findall(r"\]\(([^)#:]+)[^):]*\)", page.read_text())
        ), page


def test_the_wu_study_file(shell, tmp_path):
    shell("\n".join(re.findall(r"^#   (fairconn.*)", (ROOT / "bids_examples/wu.toml").read_text(), re.MULTILINE)))
    folder = tmp_path / "out/wu/group/main"
    grid = read_tsv(folder / "grid.tsv")
    accuracy = read_tsv(folder / "accuracy.tsv")
    assert grid["pipeline"].nunique() == 96 and len(read_tsv(folder / "grid_tests.tsv")) == 96 * 95
    np.testing.assert_allclose(grid.query("pipeline == 'wu-fix, Simulated, pearson, svr'")["r"], accuracy["r"])
    assert all(grid.groupby(axis)["r"].mean().nunique() > 1 for axis in ("strategy", "atlas", "kind", "model"))
    assert read_tsv(folder / "regions.tsv")["p_fwe"].count() == 48
    summaries = read_tsv(folder / "map_summaries.tsv")
    assert "wu-fix-gsr - wu-fix" in set(summaries["strategy"]) and "symmetry" in set(summaries["statistic"])


@pytest.mark.parametrize("name", ["li-hcp", "li-abcd"])
def test_the_li_study_files(shell, tmp_path, name):
    shell("\n".join(re.findall(r"^#   (fairconn.*)", (ROOT / f"bids_examples/{name}.toml").read_text(), re.MULTILINE)))
    main, ridge, raw = (tmp_path / "out" / name / "group" / analysis for analysis in ("main", "ridge", "raw"))
    for folder in (main, ridge, raw):
        gap = read_tsv(folder / "fairness.tsv").set_index(["target", "metric"]).loc["gap", "pcod"]
        assert gap["q"] <= 0.05 and gap["adjusted_gap"] > 0 and len(read_tsv(folder / "pattern_similarity.tsv"))
    assert (main / "matches.tsv").read_text() == (raw / "matches.tsv").read_text()
    assert len({(folder / "accuracy.tsv").read_text() for folder in (main, ridge, raw)}) == 3
    assert read_tsv(main / "predictions.tsv")["repeat"].max() == (120 if name == "li-abcd" else 5)
    assert {"excluded", "seconds_kept", "mean_fd"} <= set(read_tsv(main / "preprocessing.tsv")["measure"])


@pytest.mark.parametrize("plugin", ["Linear", "MultiProc"])
def test_the_lab_pipeline_goes_from_images_to_the_commands_audit(shell, tmp_path, processed, plugin):
    shell(f"python bids_examples/lab_pipeline.py out/lab {plugin}")

    lab = tmp_path / "out/lab"
    people = read_tsv(EXAMPLE / "participants.tsv")
    people.assign(composite=(people["signal"] + people["local"]) / 2).to_csv(tmp_path / "people.csv", index=False)
    study = "--targets composite gap --confounds age mean_fd --families family --repeats 3 --compare group B A"
    run(
        processed,
        tmp_path / "command",
        "group",
        "--phenotypes",
        tmp_path / "people.csv",
        *study.split(),
        "--match-on",
        "age",
    )
    expected = read_tsv(tmp_path / "command/group/main/fairness.tsv")
    assert expected["p"].notna().all()
    pd.testing.assert_frame_equal(read_tsv(lab / "fairconn/group/main/fairness.tsv"), expected)
    np.testing.assert_allclose(pd.read_csv(lab / "gaps.csv")["q"], expected.query("metric == 'pcod'")["q"])
    assert "Fairness" in (lab / "fairconn/group/main/report.html").read_text()


def test_the_stage_workflows_give_the_commands_matrix(shell, tmp_path, participant_flags):
    shell("python bids_examples/lab_stages.py out/lab")
    fairconn(EXAMPLE, tmp_path / "command", *participant_flags, "--participant-label", "001", "--fd-thresh", 0.25)
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "out/lab/strengths.csv")["strength"], matrix(tmp_path / "command").sum() - 1
    )


def test_the_group_level_offers_qc_as_confounds(processed, tmp_path):
    motion = pd.concat(map(read_tsv, every(processed, "*desc-mean_qc.tsv")))[["participant_id", "mean_fd"]]
    read_tsv(EXAMPLE / "participants.tsv").merge(motion.rename(columns={"mean_fd": "copied"})).to_csv(
        tmp_path / "people.csv"
    )
    for column in ("mean_fd", "copied"):
        fairconn(
            processed,
            tmp_path / column,
            "group",
            "--phenotypes",
            tmp_path / "people.csv",
            "--targets",
            "signal",
            "--confounds",
            column,
            "--repeats",
            1,
        )
    pd.testing.assert_frame_equal(
        *(read_tsv(tmp_path / column / "group/main/predictions.tsv") for column in ("mean_fd", "copied"))
    )


def test_importing_is_light_and_silent(shell):
    script = (
        "import sys, logging, fairconn.cli.main as m; assert 'numpy' not in sys.modules; import "
        "fairconn.pipelines.group, fairconn.pipelines.participant;"
    )
    assert shell("python -c " + shlex.quote(script + "print(logging.root.handlers, logging.root.level)")) == "[] 30\n"


def test_the_example_dataset_is_small():
    assert sum(path.stat().st_size for path in (ROOT / "bids_examples").rglob("*") if path.is_file()) < 4_500_000


def test_generated_files_are_current_and_boutiques_accepts_them(tmp_path):
    path = ROOT / "containers/boutiques.json"
    assert (path.read_text(), (ROOT / "docs/settings.md").read_text()) == (
        describe.descriptor(),
        describe.reference_page(),
    ), "run `make generated`"
    assert "OK" in fairconn("validate", path, command="bosh")
    invocation = {
        "input_dataset": "in",
        "output_location": "out",
        "analysis_level": "group",
        "targets": ["a", "b"],
        "compare": ["g", "1", "2"],
        "no_detrend": True,
    }
    (tmp_path / "invocation.json").write_text(json.dumps(invocation))
    command = (
        fairconn("exec", "simulate", path, "-i", tmp_path / "invocation.json", command="bosh").strip().splitlines()[-1]
    )
    values = build_parser().values(shlex.split(command)[1:])
    assert (values["targets"], values["compare"], values["detrend"]) == (["a", "b"], [["g", "1", "2"]], False)


def test_the_bids_validator_accepts_the_output(tmp_path, participant_flags):
    fairconn(EXAMPLE, tmp_path, *participant_flags, "--participant-label", "001", "002", "--write-dense")
    fairconn(EXAMPLE, tmp_path, "group")
    checked = subprocess.run(
        [BIN / "bids-validator-deno", tmp_path, "--json"],
        capture_output=True,
        text=True,
        env=os.environ | {"DENO_NO_UPDATE_CHECK": "1"},
    )
    assert [issue for issue in json.loads(checked.stdout)["issues"]["issues"] if issue["severity"] == "error"] == []
    # The validator skips what .bidsignore lists, so those names are checked here.
    stem = "sub-001_task-rest_run-1_space-Simulated_atlas-Simulated"
    series = json.loads((tmp_path / f"sub-001/func/{stem}_stat-mean_timeseries.json").read_text())
    assert series["SamplingFrequency"] == 0.5 and series["Sources"][0].startswith("bids:preprocessed:sub-001/func/")
    assert read_tsv(tmp_path / f"sub-001/func/{stem}_stat-pearsoncorrelation_relmat.tsv").columns[0] == "Node"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--version"], 0),
        ([], 64),
        (["in", "out", "subject"], 17),
        (["absent", "out", "group"], 66),
        (["in", "out", "participant"], 16),
        (["in", "in/file/out", "group"], 73),
    ],
)
def test_exit_codes(tmp_path, arguments, code):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/file").touch()
    assert fairconn(*arguments, code=code, cwd=tmp_path).startswith("fairconn")
    assert (
        subprocess.run([sys.executable, "-m", "fairconn", *arguments], cwd=tmp_path, capture_output=True).returncode
        == code
    )
