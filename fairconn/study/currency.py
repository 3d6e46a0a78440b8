"""One rule for what is current.

Each result records what it was made from: the settings, small inputs by their content, and images by their size and
time. A result is current while that record holds. One that is not is redone or removed, with all that was made from it.
"""

from collections.abc import Mapping
from typing import Any

from fairconn.io.files import digest


def describe_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """Say in words how two records differ. The text is empty if they do not."""
    changes = []
    for name in {**old, **new}:
        before = old.get(name)
        after = new.get(name)
        # A record that was read from JSON has lists where a new one may have tuples.
        if digest(before) != digest(after):
            changes.append(f"{name} was {before!r} and is now {after!r}")
    return "; ".join(changes)
