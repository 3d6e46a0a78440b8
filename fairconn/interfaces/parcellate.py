"""The one pass over a run's images."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, InputMultiObject, SimpleInterface, TraitedSpec, traits

from fairconn.interfaces.base import VersionedInputSpec, paths
from fairconn.io.confounds import read_confounds
from fairconn.io.entities import parse_name
from fairconn.io.files import write_arrays, write_table
from fairconn.io.images import find_repetition_time, open_bold, sidecars_of
from fairconn.io.layouts.base import Image
from fairconn.settings.participant import Parcels
from fairconn.settings.strategies import STRATEGIES
from fairconn.study.participant.choice import Choice
from fairconn.study.participant.extraction import extract


class _ParcellateInputSpec(VersionedInputSpec):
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


class _ParcellateOutputSpec(TraitedSpec):
    series_files = traits.List(File(exists=True), desc="per atlas, an .npz of names, values and coverage")
    signals_file = File(exists=True, desc="a TSV of the signals that were computed")
    repetition_time = traits.Float(desc="seconds")
    notes = traits.List(traits.Str, desc="what the user should know")


class Parcellate(SimpleInterface):
    """Stream a run once, for every atlas's parcel means and for the signals that its confounds lack."""

    input_spec = _ParcellateInputSpec
    output_spec = _ParcellateOutputSpec

    def _run_interface(self, runtime: Any) -> Any:
        choice, folder = self._choice(), Path(runtime.cwd)
        bold, first = open_bold(choice.image.files), choice.image.files[0]
        seconds, notes = self.inputs.repetition_time, list[str]()
        if not seconds:
            sidecars = paths(self.inputs.sidecar_files) or sidecars_of(first)
            seconds, notes = find_repetition_time(first, bold.repetition_time, sidecars)
        tabled = read_confounds(paths(self.inputs.confounds_files), bold.n_frames).columns
        lacking = set(self.inputs.signals) - set(tabled)
        settings = self.inputs.parcels
        parcellations, signals, more = extract(choice, bold, settings.atlases, lacking, settings.min_coverage)
        self._results = {
            "series_files": [write_arrays(folder / f"series{i}.npz", vars(p)) for i, p in enumerate(parcellations)],
            "signals_file": write_table(folder / "signals.tsv", signals),
            "repetition_time": seconds,
            "notes": notes + more,
        }
        return runtime

    def _choice(self) -> Choice:
        given = {
            name: Path(value)
            for name, value in self.inputs.get_traitsfree().items()
            if name.endswith(("_file", "_mask"))
        }
        tissues = {name.removesuffix("_mask"): path for name, path in given.items() if name.endswith("_mask")}

        def image(files: list[Path], space: str, has_masks: bool) -> Image:
            name = parse_name(files[0].name)
            space = space or (name.entities.get("space", "") if name else "")
            space = space or ("fsLR" if files[0].name.endswith(".dtseries.nii") else "")
            masks = (given.get("mask_file"), given.get("aseg_file"), tissues) if has_masks else ()
            return Image(tuple(files), {"space": space}, *masks)

        volume = image([given["volume_file"]], self.inputs.volume_space, True) if "volume_file" in given else None
        return Choice(image(paths(self.inputs.bold_files), self.inputs.space, volume is None), volume)
