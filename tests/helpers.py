"""Running the installed commands, and reading what they wrote."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pandas as pd
import pytest

from fairconn.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"
EXAMPLE = ROOT / "bids_examples/simulated"
BIN = Path(sys.executable).parent


def need(condition, what):
    """Skip where something from outside is absent, but fail in CI."""
    if not condition:
        (pytest.fail if os.environ.get("FAIRCONN_REQUIRE_ALL") else pytest.skip)(what)


def fairconn(*arguments, code=0, command="fairconn", env=None, **options):
    """Run an installed command, check its exit code, and return all that it printed."""
    done = subprocess.run(
        [BIN / command, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | {key: str(value) for key, value in (env or {}).items()},
        **options,
    )
    printed = done.stdout + done.stderr
    assert done.returncode == code, printed
    assert "Traceback" not in printed, printed
    return printed


def read_tsv(path, **options):
    return pd.read_csv(path, sep="\t", na_values="n/a", keep_default_na=False, **options)


def run(*arguments, code=0):
    """The same command in this process, on one CPU, which spares the imports."""
    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed):
        status = main([*map(str, arguments), *(["--nprocs", "1"] if "--nprocs" not in arguments else [])])
    assert status == code, printed.getvalue()
    assert "could not be drawn" not in "".join(path.read_text() for path in Path(arguments[1]).glob("**/*.html"))
    return printed.getvalue()


def one(folder, pattern):
    """The only file of this name under a folder, outside the work folder."""
    (found,) = every(folder, pattern)
    return found


def every(folder, pattern):
    return sorted(path for path in Path(folder).rglob(pattern) if ".work" not in path.parts)


def matrix(folder, pattern="*desc-mean_relmat.tsv"):
    return read_tsv(one(folder, pattern), index_col=0)
