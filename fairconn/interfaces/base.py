"""What all our nodes share."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import BaseInterfaceInputSpec, traits

from fairconn import __version__


class VersionedInputSpec(BaseInterfaceInputSpec):
    """Nipype's cache ignores changes of code, so the version is one of the hashed inputs."""

    fairconn_version = traits.Str(__version__, usedefault=True, desc="the version that runs the node")


def paths(*inputs: Any) -> list[Path]:
    """The files in some inputs, each of which is undefined, one file or a list."""
    return [Path(file) for value in inputs if value for file in (value if isinstance(value, list) else [value])]
