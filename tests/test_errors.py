"""One message serves the command and Python."""

import pickle
from concurrent.futures.process import BrokenProcessPool

import pytest

from fairconn.errors import Failure, UsageError


@pytest.mark.parametrize(
    ("message", "for_python"),
    [
        ("--svr-c has no effect (see --model).", "`svr_c` has no effect (see `model`)."),
        ("The model's C is --svr-c, and isn't --seed.", "The model's C is `svr_c`, and isn't `seed`."),
        ("Run `fairconn-fetch --atlases A`.", "Run `fairconn-fetch --atlases A`."),
        ("No column 'a --b' in /data/--c/x--y.tsv.", "No column 'a --b' in /data/--c/x--y.tsv."),
    ],
)
def test_python_sees_keywords_where_the_command_sees_flags(message, for_python):
    error = pickle.loads(pickle.dumps(UsageError(message)))  # as it comes from a worker
    assert str(error) == for_python
    assert Failure.from_error(error) == Failure(message, 64)


@pytest.mark.parametrize(
    ("error", "words", "code"),
    [
        (FileNotFoundError(2, "No such file", "a.tsv"), "a.tsv does not exist", 66),
        (OSError(28, "No space left on device", "b.tsv"), "b.tsv: No space left on device", 74),
        (BrokenProcessPool(), "lack of memory", 1),
        (KeyError("x"), "KeyError: 'x'", 1),
    ],
)
def test_other_errors_are_described_by_their_type(error, words, code):
    failure = Failure.from_error(error)
    assert words in failure.message
    assert failure.exit_code == code
