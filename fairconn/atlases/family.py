"""What a built-in atlas declares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairconn.atlases.base import Layer
from fairconn.atlases.cache import Remote

MNI_SPACES = ("MNI152NLin6Asym", "MNI152NLin2009cAsym")


@dataclass(frozen=True)
class Family:
    """Built-in layers that are found and read in the same way, such as the sizes of one parcellation.

    Attributes
    ----------
    names : sequence of str
        The layers' names, as `--atlases` takes them.
    files : callable
        `files(name, space)` lists the downloads that a layer needs in a space, or is None where the layer does not
        exist in that space.
    load : callable
        `load(paths)` reads the layer from the local copies of those downloads, in the same order.
    """

    names: Sequence[str]
    files: Callable[[str, str], Sequence[Remote] | None]
    load: Callable[[Sequence[Path]], Layer]
