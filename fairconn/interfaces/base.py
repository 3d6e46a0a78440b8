"""What all our nodes share."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from nipype.interfaces.base import BaseInterfaceInputSpec, SimpleInterface, traits

from fairconn import __version__
from fairconn.errors import Failure
from fairconn.io.files import write_json

FAILURE_FILE = "failure.json"


class VersionedInputSpec(BaseInterfaceInputSpec):
    """Nipype's cache ignores changes of code, so the version is one of the hashed inputs."""

    fairconn_version = traits.Str(__version__, usedefault=True, desc="the version that runs the node")


class Step(SimpleInterface):
    """A node that gives its failure as data.

    A step that fails writes ``failure.json``, with a `message` and an `exit_code`, into its own folder. It then
    raises, so that Nipype holds back the nodes that depend on it, in any lab's workflow and under any plugin.
    """

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Do the node's work in its own folder, and return its outputs by name."""
        raise NotImplementedError

    def _run_interface(self, runtime: Any) -> Any:
        folder = Path(runtime.cwd)
        try:
            self._results = self.run_step(folder)
        except Exception as error:
            with suppress(OSError):  # a full disk must not hide the first error
                write_json(folder / FAILURE_FILE, asdict(Failure.from_error(error)))
            raise
        return runtime


def paths(*inputs: Any) -> list[Path]:
    """List the files in some inputs, each of which is undefined, one file or a list of files."""
    files: list[Path] = []
    for value in inputs:
        if isinstance(value, list):
            files.extend(map(Path, value))
        elif value:
            files.append(Path(value))
    return files
