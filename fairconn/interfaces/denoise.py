"""Regression and band-pass, of parcel series and of whole images."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, InputMultiObject, TraitedSpec, traits

from fairconn.interfaces.base import paths
from fairconn.interfaces.stage import (
    FrameMaskInputSpec,
    Stage,
    exclude_faulty_trait,
    optional_path,
    read_columns,
    read_frame_mask,
)
from fairconn.io.confounds import read_confounds
from fairconn.io.files import write_table
from fairconn.io.images import open_bold
from fairconn.io.series import read_series, write_series
from fairconn.settings.participant import Denoising
from fairconn.settings.strategies import STRATEGIES
from fairconn.study.participant import stages


class _DenoiseInputSpec(FrameMaskInputSpec):
    series_files = InputMultiObject(File(exists=True), mandatory=True, desc="TSVs, or Parcellate's files")
    repetition_time = traits.Float(mandatory=True, desc="seconds")
    confounds_files = InputMultiObject(File(exists=True), desc="an fMRIPrep table, or HCP's motion files")
    signals_file = File(exists=True, desc="Parcellate's signals, for the columns that those lack")
    motion_file = File(exists=True, desc="Censor's motion parameters, which a notch may have changed")
    exclusion = traits.Str("", usedefault=True, desc="Censor's verdict; an excluded run is not denoised")
    strategy = traits.Enum(*STRATEGIES, usedefault=True, desc="the nuisance regressors")
    denoising = traits.Instance(Denoising, (), usedefault=True, desc="the band, the order of steps and the limits")
    as_text = traits.Bool(True, usedefault=True, desc="write TSVs, or else .npz files of names and values")
    exclude_faulty = exclude_faulty_trait()


class _DenoiseOutputSpec(TraitedSpec):
    timeseries_files = traits.List(File(exists=True), desc="TSVs of the kept frames; none for an excluded run")
    design_file = File(exists=True, desc="a TSV of the regressors, before filtering; undefined without any")
    degrees_of_freedom = traits.Float(desc="what censoring, regressors and bandwidth leave")
    exclusion = traits.Str(desc="why the run is excluded; empty if it is not")
    notes = traits.List(traits.Str, desc="what the user should know")


class Denoise(Stage):
    """Regress nuisance signals out and band-pass. `strategy="none"` and the settings switch each off."""

    input_spec = _DenoiseInputSpec
    output_spec = _DenoiseOutputSpec

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Denoise each series, and save them with the regressors."""
        inputs = self.inputs
        series = [stages.RegionTable(*read_series(path)) for path in paths(inputs.series_files)]
        n_frames = len(series[0].values)
        confounds = read_confounds(paths(inputs.confounds_files), n_frames, paths(inputs.signals_file))
        frames = replace(
            read_frame_mask(inputs, n_frames), motion=read_columns(inputs.motion_file), exclusion=inputs.exclusion
        )
        denoised = stages.denoise(
            series,
            confounds,
            frames,
            inputs.repetition_time,
            inputs.strategy,
            inputs.denoising,
            exclude_faulty=inputs.exclude_faulty,
        )

        extension = "tsv" if inputs.as_text else "npz"
        timeseries_files = [
            write_series(folder / f"timeseries{number}.{extension}", cleaned.names, cleaned.values)
            for number, cleaned in enumerate(denoised.timeseries)
        ]
        outputs = {
            "timeseries_files": timeseries_files,
            "degrees_of_freedom": denoised.degrees_of_freedom,
            "exclusion": denoised.exclusion,
            "notes": denoised.notes,
        }
        if denoised.regressors:
            outputs["design_file"] = write_table(folder / "design.tsv", denoised.regressors)
        return outputs


class _DenoiseImageInputSpec(FrameMaskInputSpec):
    bold_files = InputMultiObject(File(exists=True), mandatory=True, desc="NIfTI, CIFTI, or left and right GIFTI")
    out_files = traits.List(
        traits.Str,
        mandatory=True,
        hash_files=False,
        desc="where to write, in that format; a relative path starts at the node's folder",
    )
    mask_file = File(exists=True, desc="a volume's brain mask")
    repetition_time = traits.Float(mandatory=True, desc="seconds")
    design_file = File(exists=True, desc="Denoise's regressors")
    exclusion = traits.Str("", usedefault=True, desc="Denoise's verdict; nothing is written for an excluded run")
    denoising = traits.Instance(Denoising, (), usedefault=True, desc="as for Denoise")
    fwhm = traits.Float(0.0, usedefault=True, desc="smoothing in mm")


class _DenoiseImageOutputSpec(TraitedSpec):
    out_files = traits.List(File(exists=True), desc="the kept frames, denoised")


class DenoiseImage(Stage):
    """Clean every voxel or vertex as Denoise cleaned the parcels."""

    input_spec = _DenoiseImageInputSpec
    output_spec = _DenoiseImageOutputSpec
    _always_run = True  # it may write outside the work folder

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Denoise the image, unless its run is excluded."""
        inputs = self.inputs
        if inputs.exclusion:
            return {"out_files": []}
        bold_files = paths(inputs.bold_files)
        out_files = [folder / path for path in paths(inputs.out_files)]
        stages.denoise_image(
            bold_files,
            out_files,
            mask_file=optional_path(inputs.mask_file),
            regressors=read_columns(inputs.design_file),
            frames=read_frame_mask(inputs, open_bold(bold_files).n_frames),
            repetition_time=inputs.repetition_time,
            settings=inputs.denoising,
            fwhm=inputs.fwhm,
            work_dir=folder,
        )
        return {"out_files": out_files}
