"""Regression and band-pass, of parcel series and of whole images."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, InputMultiObject, SimpleInterface, TraitedSpec, traits

from fairconn.connectome.confounds import build_regressors
from fairconn.connectome.denoising import Denoiser
from fairconn.errors import InputError
from fairconn.interfaces.base import VersionedInputSpec, paths
from fairconn.io.confounds import read_confounds
from fairconn.io.files import write_table
from fairconn.io.images import open_bold
from fairconn.io.series import read_numeric_columns, read_series, write_series
from fairconn.settings.participant import Denoising
from fairconn.settings.strategies import MOTION, STRATEGIES


class _DenoiseInputSpec(VersionedInputSpec):
    series_files = InputMultiObject(File(exists=True), mandatory=True, desc="TSVs, or Parcellate's files")
    repetition_time = traits.Float(mandatory=True, desc="seconds")
    confounds_files = InputMultiObject(File(exists=True), desc="an fMRIPrep table, or HCP's motion files")
    signals_file = File(exists=True, desc="Parcellate's signals, for the columns that those lack")
    outliers_file = File(exists=True, desc="Censor's mask; without it, every frame is kept")
    motion_file = File(exists=True, desc="Censor's motion parameters, which a notch may have changed")
    dummy_scans = traits.Int(0, usedefault=True, desc="leading frames to drop")
    exclusion = traits.Str("", usedefault=True, desc="Censor's verdict; an excluded run is not denoised")
    strategy = traits.Enum(*STRATEGIES, usedefault=True, desc="the nuisance regressors")
    denoising = traits.Instance(Denoising, (), usedefault=True, desc="the band, the order of steps and the limits")
    as_text = traits.Bool(True, usedefault=True, desc="write TSVs, or else .npz files of names and values")


class _DenoiseOutputSpec(TraitedSpec):
    timeseries_files = traits.List(File(exists=True), desc="TSVs of the kept frames; none for an excluded run")
    design_file = File(exists=True, desc="a TSV of the regressors, before filtering; undefined without any")
    degrees_of_freedom = traits.Float(desc="what censoring, regressors and bandwidth leave")
    exclusion = traits.Str(desc="why the run is excluded; empty if it is not")
    notes = traits.List(traits.Str, desc="what the user should know")


class Denoise(SimpleInterface):
    """Regress nuisance signals out and band-pass. `strategy="none"` and the settings switch each off."""

    input_spec = _DenoiseInputSpec
    output_spec = _DenoiseOutputSpec

    def _run_interface(self, runtime: Any) -> Any:
        inputs, folder = self.inputs, Path(runtime.cwd)
        self._results = {
            "timeseries_files": [],
            "degrees_of_freedom": np.nan,
            "exclusion": inputs.exclusion,
            "notes": [],
        }
        if inputs.exclusion:
            return runtime
        series = [read_series(path) for path in paths(inputs.series_files)]
        n_frames, start = len(series[0][1]), inputs.dummy_scans
        keep = _read_keep(inputs.outliers_file, n_frames - start)
        confounds = read_confounds(paths(inputs.confounds_files), n_frames, paths(inputs.signals_file))
        traces = read_numeric_columns(Path(inputs.motion_file)) if inputs.motion_file else {}
        motion = {name: np.pad(values, (start, 0)) for name, values in traces.items() if name in MOTION}
        confounds = replace(confounds, columns={**confounds.columns, **motion})
        regressors, notes = build_regressors(
            confounds, STRATEGIES[inputs.strategy], inputs.denoising.extra_regressors, start
        )
        if regressors:
            self._results["design_file"] = write_table(folder / "design.tsv", regressors)
        denoiser = _denoiser(regressors, keep, inputs) if keep.sum() > 2 else None
        freedom = denoiser.degrees_of_freedom if denoiser else 0.0
        self._results |= {"degrees_of_freedom": freedom, "notes": notes}
        # Whatever the limit, a fit with as many regressors as frames leaves only round-off.
        if not denoiser or keep.sum() < denoiser.basis.shape[1] + 3 or freedom < (inputs.denoising.min_dof or -np.inf):
            self._results["exclusion"] = (
                f"{freedom:.1f} degrees of freedom left by {keep.sum()} kept frames and {len(regressors)} regressors "
                f"(--min-dof {inputs.denoising.min_dof:g})"
            )
            return runtime
        self._results["timeseries_files"] = [
            write_series(
                folder / f"timeseries{number}.{'tsv' if inputs.as_text else 'npz'}",
                names,
                denoiser(values[start:]),
            )
            for number, (names, values) in enumerate(series)
        ]
        return runtime


def _read_keep(outliers_file: str, n_frames: int) -> np.ndarray:
    keep = read_numeric_columns(Path(outliers_file))["denoising"] == 0 if outliers_file else np.ones(n_frames, bool)
    if len(keep) != n_frames:
        raise InputError(
            f"{outliers_file} has {len(keep)} rows for {n_frames} frames. Connect Censor's dummy_scans too."
        )
    return keep


def _denoiser(regressors: dict[str, np.ndarray], keep: np.ndarray, inputs: Any) -> Denoiser:
    design = np.array(list(regressors.values())).reshape(len(regressors), len(keep)).T
    return Denoiser(design, keep, inputs.repetition_time, inputs.denoising)


class _DenoiseImageInputSpec(VersionedInputSpec):
    bold_files = InputMultiObject(File(exists=True), mandatory=True, desc="NIfTI, CIFTI, or left and right GIFTI")
    out_files = traits.List(traits.Str, mandatory=True, hash_files=False, desc="where to write, in that format")
    mask_file = File(exists=True, desc="a volume's brain mask")
    repetition_time = traits.Float(mandatory=True, desc="seconds")
    outliers_file = File(exists=True, desc="Censor's mask")
    dummy_scans = traits.Int(0, usedefault=True, desc="leading frames to drop")
    design_file = File(exists=True, desc="Denoise's regressors")
    exclusion = traits.Str("", usedefault=True, desc="Denoise's verdict; nothing is written for an excluded run")
    denoising = traits.Instance(Denoising, (), usedefault=True, desc="as for Denoise")
    fwhm = traits.Float(0.0, usedefault=True, desc="smoothing in mm")


class _DenoiseImageOutputSpec(TraitedSpec):
    out_files = traits.List(File(exists=True), desc="the kept frames, denoised")


class DenoiseImage(SimpleInterface):
    """Clean every voxel or vertex as Denoise cleaned the parcels."""

    input_spec = _DenoiseImageInputSpec
    output_spec = _DenoiseImageOutputSpec
    _always_run = True  # it writes outside the work folder

    def _run_interface(self, runtime: Any) -> Any:
        from fairconn.study.participant.dense import write_denoised
        from fairconn.study.participant.extraction import brain_mask

        inputs = self.inputs
        self._results["out_files"] = [] if inputs.exclusion else paths(inputs.out_files)
        if not inputs.exclusion:
            bold = open_bold(paths(inputs.bold_files))
            regressors = read_numeric_columns(Path(inputs.design_file)) if inputs.design_file else {}
            denoiser = _denoiser(
                regressors, _read_keep(inputs.outliers_file, bold.n_frames - inputs.dummy_scans), inputs
            )
            mask = brain_mask(bold, Path(inputs.mask_file) if inputs.mask_file else None)
            write_denoised(bold, mask, denoiser, inputs.fwhm, paths(inputs.out_files))
        return runtime
