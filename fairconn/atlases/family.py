"""What a built-in atlas declares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairconn.atlases.base import Layer
from fairconn.atlases.cache import Remote

MNI_SPACES = ("MNI152NLin6Asym", "MNI152NLin2009cAsym")


@dataclass(frozen=True)
class Family:
    """`files(name, space)` is None where the atlas does not exist in that space, and `load` gets their paths."""

    names: Sequence[str]
    files: Callable[[str, str], Sequence[Remote] | None]
    load: Callable[[Sequence[Path]], Layer]
