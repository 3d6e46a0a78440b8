"""Running the installed commands, and reading what they wrote."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"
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
