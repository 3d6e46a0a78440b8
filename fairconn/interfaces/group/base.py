"""What the group level's nodes share."""

import shutil
from pathlib import Path
from typing import Any

from nipype.interfaces.base import Directory, TraitedSpec, isdefined, traits

from fairconn.errors import UsageError
from fairconn.interfaces.base import Step, VersionedInputSpec


class StageInputSpec(VersionedInputSpec):
    """The input that lets a plan pass over a node, in a workflow that was built before the data existed."""

    enabled = traits.Bool(True, usedefault=True, desc="false where there is nothing for this node to do")


class StageOutputSpec(TraitedSpec):
    """The output of a node that makes a stage of the analysis."""

    stage_dir = Directory(exists=True, desc="the stage's tables and analysis.json, as they will be published")


class GroupStep(Step):
    """A node of the group level.

    Nipype's cache goes by the times of files, and cannot tell that some of a node's files were deleted. So these nodes
    always run, and themselves keep what was made from the very same content.
    """

    _always_run = True
    required: tuple[str, ...] = ()

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Do the node's work if it is enabled. Only then are its `required` inputs needed."""
        if not self.inputs.enabled:
            return {}
        for name in self.required:
            if not isdefined(getattr(self.inputs, name)):
                raise UsageError(f"{type(self).__name__} needs the input {name!r}. Set it, or connect it.")
        return self.run_stage(folder)

    def run_stage(self, folder: Path) -> dict[str, Any]:
        """Do the node's work in its own folder, and return its outputs by name."""
        raise NotImplementedError


def new_folder(path: Path) -> Path:
    """Make an empty folder for a node's results, which only its user can open."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(mode=0o700)
    return path
