"""The one pass over a run's images."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, InputMultiObject, TraitedSpec, traits

from fairconn import atlases
from fairconn.errors import InputError
from fairconn.interfaces.base import paths
from fairconn.interfaces.stage import Stage, StageInputSpec, exclude_faulty_trait, optional_path
from fairconn.io.entities import parse_name
from fairconn.io.files import write_arrays, write_table
from fairconn.io.images import sidecars_of
from fairconn.io.layouts.base import Image
from fairconn.settings.participant import Parcels
from fairconn.settings.strategies import STRATEGIES
from fairconn.study.participant import stages
from fairconn.study.participant.choice import Choice
from fairconn.study.participant.extraction import Parcellation


class _ParcellateInputSpec(StageInputSpec):
    bold_files = InputMultiObject(File(exists=True), mandatory=True, desc="NIfTI, CIFTI, or left and right GIFTI")
    space = traits.Str(desc="the space, for built-in atlases; by default, from the file's name")
    volume_file = File(exists=True, desc="the same run as a volume, which completes surface data")
    volume_space = traits.Str(desc="that volume's space; by default, from its name")
    mask_file = File(exists=True, desc="the volume's brain mask")
    aseg_file = File(exists=True, desc="a FreeSurfer segmentation in the volume's space")
    white_matter_mask = File(exists=True, desc="in place of the segmentation's white matter")
    csf_mask = File(exists=True, desc="in place of the segmentation's ventricles")
    sidecar_files = InputMultiObject(File(exists=True), desc="JSON with RepetitionTime; by default, the image's")
    repetition_time = traits.Float(desc="seconds, in place of the sidecar's")
    confounds_files = InputMultiObject(File(exists=True), desc="signals that these hold are not computed")
    signals = traits.List(
        traits.Str,
        [*STRATEGIES["18P"].signals, "dvars"],
        usedefault=True,
        desc="the signals that will be needed",
    )
    parcels = traits.Instance(Parcels, (), usedefault=True, desc="the atlases and the least coverage")
    inputs_version = traits.Str(desc="any text whose change makes the node run again")
    exclude_faulty = exclude_faulty_trait()

    def small_files(self) -> list[Path]:
        """Add the files that no input names: the image's own sidecars, and the atlases."""
        files = super().small_files()
        for image in paths(self.bold_files):
            files += sidecars_of(image)
        for atlas in filter(atlases.is_file, self.parcels.atlases):
            with suppress(InputError):  # the run itself will say what is wrong
                files += atlases.layer_files(atlas, space="")
        return files


class _ParcellateOutputSpec(TraitedSpec):
    series_files = traits.List(File(exists=True), desc="per atlas, an .npz of names, values and coverage")
    signals_file = File(exists=True, desc="a TSV of the signals that were computed")
    repetition_time = traits.Float(desc="seconds")
    notes = traits.List(traits.Str, desc="what the user should know")


class Parcellate(Stage):
    """Stream a run once, for every atlas's parcel means and for the signals that its confounds lack."""

    input_spec = _ParcellateInputSpec
    output_spec = _ParcellateOutputSpec

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Parcellate the run, and save the series and the signals."""
        choice = self._choice()
        parcellated = stages.parcellate(
            choice,
            self.inputs.parcels,
            signals=self.inputs.signals,
            confounds_files=paths(self.inputs.confounds_files),
            sidecar_files=paths(self.inputs.sidecar_files) or sidecars_of(choice.image.files[0]),
            repetition_time=self.inputs.repetition_time or None,
            work_dir=folder,
            exclude_faulty=self.inputs.exclude_faulty,
        )
        series_files = [
            write_arrays(folder / f"series{number}.npz", vars(parcellation))
            for number, parcellation in enumerate(parcellated.parcellations)
        ]
        return {
            "series_files": series_files,
            "signals_file": write_table(folder / "signals.tsv", parcellated.signals),
            "repetition_time": parcellated.repetition_time,
            "notes": parcellated.notes,
        }

    def _choice(self) -> Choice:
        image = _describe_image(paths(self.inputs.bold_files), self.inputs.space)
        if not self.inputs.volume_file:
            return Choice(self._with_masks(image))
        volume = _describe_image(paths(self.inputs.volume_file), self.inputs.volume_space)
        return Choice(image, self._with_masks(volume))

    def _with_masks(self, volume: Image) -> Image:
        tissue_files = {"white_matter": self.inputs.white_matter_mask, "csf": self.inputs.csf_mask}
        return replace(
            volume,
            mask=optional_path(self.inputs.mask_file),
            aseg=optional_path(self.inputs.aseg_file),
            tissue_masks={tissue: Path(file) for tissue, file in tissue_files.items() if file},
        )


def _describe_image(files: list[Path], space: str) -> Image:
    name = parse_name(files[0].name)
    if not space and name:
        space = name.entities.get("space", "")
    if not space and files[0].name.endswith(".dtseries.nii"):
        space = "fsLR"
    return Image(tuple(files), {"space": space or ""})


def read_parcellation(path: Path) -> Parcellation:
    """Read one of Parcellate's `series_files`."""
    with np.load(path) as stored:
        return Parcellation(stored["names"].tolist(), stored["values"], stored["coverage"])
