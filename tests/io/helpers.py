"""What the tests of several formats share."""

import os
import re
from contextlib import contextmanager

import pytest

from fairconn.errors import InputError

# The participant level's flags for parcel means that are neither censored nor denoised.
UNTOUCHED = ("--preset", "wu-fix", "--min-dof", 0)


@contextmanager
def refused(pattern):
    """Expect an error whose message, as the command prints it, has this regular expression in it."""
    with pytest.raises(InputError) as caught:
        yield
    assert re.search(pattern, caught.value.message), caught.value.message


@contextmanager
def keeping_size_and_time(path):
    """Hide an edit of a file from anything that looks only at its size and its time of modification."""
    before = path.stat()
    yield
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
