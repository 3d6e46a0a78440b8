"""The nodes that put a participant's results into OUTPUT."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from nipype.interfaces.base import DynamicTraitedSpec, File, SimpleInterface, TraitedSpec, traits

from fairconn.interfaces.base import VersionedInputSpec, paths
from fairconn.io.files import digest
from fairconn.io.provenance import write_manifest
from fairconn.reports.participant import write_participant_report
from fairconn.study.participant import derivatives
from fairconn.study.participant.plan import Plan


class _SaveRunInputSpec(VersionedInputSpec):
    plan = traits.Instance(Plan, mandatory=True, nohash=True)
    position = traits.Tuple(traits.Int, traits.Int, mandatory=True, desc="the run in the plan, and its recipe")
    series_files = traits.List(File(exists=True), mandatory=True)
    timeseries_files = traits.List(File(exists=True))
    matrix_files = traits.List(File(exists=True))
    dense_files = traits.List(File(exists=True), desc="already in OUTPUT; connected so that they come first")
    outliers_file = File(exists=True, mandatory=True)
    motion_file = File(exists=True, mandatory=True)
    design_file = File(exists=True)
    repetition_time = traits.Float(mandatory=True)
    dummy_scans = traits.Int(mandatory=True)
    degrees_of_freedom = traits.Float(mandatory=True)
    exclusion = traits.Str("", usedefault=True)
    parcellate_notes = traits.List(traits.Str)
    censor_notes = traits.List(traits.Str)
    denoise_notes = traits.List(traits.Str)


class _SaveRunOutputSpec(TraitedSpec):
    saved = traits.Any(desc="the position, the run's QC and its files")


class SaveRun(SimpleInterface):
    """Write one run's derivatives under one recipe."""

    input_spec = _SaveRunInputSpec
    output_spec = _SaveRunOutputSpec
    _always_run = True

    def _run_interface(self, runtime: Any) -> Any:
        inputs = self.inputs
        run = inputs.plan.runs[inputs.position[0]]
        recipe = run.recipes[inputs.position[1]]
        notes = [*inputs.parcellate_notes, *inputs.censor_notes, *inputs.denoise_notes]
        if run.choice.image.variant == "2025" and {"global_signal", "cortical_signal"} & set(recipe.signals):
            notes.append(
                "Temporal ICA has already removed global noise from these data; the global signal was regressed too."
            )
        result = derivatives.RunResult(
            series_files=paths(inputs.series_files),
            timeseries_files=paths(inputs.timeseries_files),
            matrix_files=paths(inputs.matrix_files),
            outliers_file=Path(inputs.outliers_file),
            motion_file=Path(inputs.motion_file),
            design_file=Path(inputs.design_file) if inputs.design_file else None,
            repetition_time=inputs.repetition_time,
            dummy_scans=inputs.dummy_scans,
            degrees_of_freedom=inputs.degrees_of_freedom,
            exclusion=inputs.exclusion,
            notes=notes,
        )
        quality, files = derivatives.save_run(inputs.plan, run, recipe, result)
        self._results["saved"] = _Saved(inputs.position, quality, files)
        return runtime


class _Saved:
    """Opaque to Nipype, which would otherwise hash and relocate every path in it."""

    def __init__(self, position: tuple[int, int], quality: dict[str, Any], files: list[Path]) -> None:
        self.position, self.quality, self.files = position, quality, files


class _SaveParticipantInputSpec(DynamicTraitedSpec, VersionedInputSpec):
    plan = traits.Instance(Plan, mandatory=True, nohash=True)


class _SaveParticipantOutputSpec(TraitedSpec):
    manifest_file = File(exists=True, desc="the QC and the list of files")
    report_file = File(exists=True)


class SaveParticipant(SimpleInterface):
    """Average the runs, record that the participant is complete, and draw the report.

    Each SaveRun's output is connected to one of the inputs `saved0`, `saved1` and so on.
    """

    input_spec = _SaveParticipantInputSpec
    output_spec = _SaveParticipantOutputSpec
    _always_run = True

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan=plan)
        self._names = [f"saved{number}" for number in range(sum(len(run.recipes) for run in plan.runs))]
        for name in self._names:
            self.inputs.add_trait(name, traits.Any)
            setattr(self.inputs, name, None)

    def _run_interface(self, runtime: Any) -> Any:
        plan, saved = self.inputs.plan, [getattr(self.inputs, name) for name in self._names]
        files, means, by_mean = [path for one in saved for path in one.files], [], defaultdict(list)
        for one in saved:
            run = plan.runs[one.position[0]]
            recipe = run.recipes[one.position[1]]
            by_mean[recipe, digest(derivatives.mean_entities(run, recipe))].append((run, one.quality))
        for (recipe, _), runs in by_mean.items():
            quality, written = derivatives.save_mean(plan, recipe, runs)
            means.append(quality)
            files += written
        content = {
            "claims": {name: digest(record) for name, record in plan.claims().items()},
            "settings": {recipe.name: plan.settings(recipe) for recipe, _ in by_mean},
            **{"runs": [one.quality for one in saved], "means": means, "skipped": plan.skipped},
        }
        self._results["manifest_file"] = write_manifest(plan.folder, plan.key, files, content)
        self._results["report_file"] = write_participant_report(plan.folder)
        return runtime
