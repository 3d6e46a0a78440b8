"""What the participant level's stage nodes share: a cache that can be trusted, and the files that they exchange."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype import Node
from nipype.interfaces.base import File, traits

from fairconn.errors import InputError
from fairconn.interfaces.base import Step, VersionedInputSpec, paths
from fairconn.io.files import checksum, digest
from fairconn.io.series import read_numeric_columns
from fairconn.study.participant.stages import Columns, FrameMask

_FILE_INPUT_ENDINGS = ("_file", "_files", "_mask")
_NOT_BY_CONTENT = ("bold_files", "volume_file", "out_files")


class StageInputSpec(VersionedInputSpec):
    """Inputs whose small files count by their content. Nipype knows a file by its size and time alone."""

    def small_files(self) -> list[Path]:
        """List the files that the node reads, other than BOLD images."""
        files = []
        for name, value in sorted(self.get_traitsfree().items()):
            if name.endswith(_FILE_INPUT_ENDINGS) and name not in _NOT_BY_CONTENT:
                files += paths(value)
            if name == "confounds_files":
                files += [path.with_suffix(".json") for path in paths(value)]
        return files

    def get_hashval(self, hash_method: str | None = None) -> tuple[list[Any], str]:
        """Add the small files' content to Nipype's hash of the inputs."""
        hashed_inputs, nipype_hash = super().get_hashval(hash_method)
        contents = [checksum(path) for path in self.small_files() if path.is_file()]
        return [*hashed_inputs, ("contents", contents)], digest([nipype_hash, contents])


def exclude_faulty_trait() -> traits.Bool:
    """Declare the input that turns a fault of the run's data from an error into the run's exclusion."""
    return traits.Bool(False, usedefault=True, desc="exclude a run whose data cannot be used, in place of an error")


class FrameMaskInputSpec(StageInputSpec):
    """The inputs that take Censor's mask."""

    outliers_file = File(exists=True, desc="Censor's mask; without it, every frame is kept")
    dummy_scans = traits.Int(0, usedefault=True, desc="leading frames to drop")


class Stage(Step):
    """A node that runs again if its cached files are gone. Nipype would pass its outputs on as undefined."""

    def aggregate_outputs(self, runtime: Any = None, needed_outputs: Any = None) -> Any:
        """Collect the outputs of a run."""
        # Nipype asks without a run when it cannot load a cached result. On this error, it runs the node again.
        if runtime is None:
            raise FileNotFoundError("Some of the node's cached files are gone.")
        return super().aggregate_outputs(runtime, needed_outputs)


class StageNode(Node):
    """A node that is not cached once its files are gone. MultiProc would skip it without looking for them."""

    def is_cached(self, rm_outdated: bool = False) -> tuple[bool, bool]:
        """Say whether there is a result, and whether it is up to date."""
        has_result, is_up_to_date = super().is_cached(rm_outdated)
        if is_up_to_date:
            try:
                return True, self.result is not None
            except traits.TraitError, EOFError, OSError:
                return True, False
        return has_result, False


def optional_path(file: Any) -> Path | None:
    """Give the file in an input, or None if it is undefined."""
    return Path(file) if file else None


def read_columns(file: Any) -> Columns:
    """Read the TSV in an input. One that is undefined has no columns."""
    return read_numeric_columns(Path(file)) if file else {}


def read_frame_mask(inputs: FrameMaskInputSpec, n_frames: int) -> FrameMask:
    """Read Censor's mask for a run that has `n_frames` frames, its dummy scans included."""
    if not inputs.outliers_file:
        return FrameMask.keeping_all(n_frames, inputs.dummy_scans)
    columns = read_columns(inputs.outliers_file)
    frames = FrameMask(inputs.dummy_scans, {reason: (flags != 0).astype(np.int8) for reason, flags in columns.items()})
    if len(frames.keep) != n_frames - inputs.dummy_scans:
        raise InputError(
            f"{inputs.outliers_file} has {len(frames.keep)} rows for {n_frames - inputs.dummy_scans} frames. Connect "
            "Censor's dummy_scans too."
        )
    return frames
