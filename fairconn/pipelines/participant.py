"""The participant level: a plan becomes a workflow that ends in BIDS derivatives."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx
from nipype import Node, Workflow
from nipype.interfaces.base import BaseInterfaceInputSpec, traits

from fairconn.interfaces.base import Step
from fairconn.interfaces.denoise import DenoiseImage
from fairconn.interfaces.parcellate import Parcellate
from fairconn.interfaces.save import SaveParticipant, SaveRun
from fairconn.io.files import digest, fingerprint
from fairconn.pipelines.stages import add_recipe, same
from fairconn.settings.recipe import as_label
from fairconn.study.participant.derivatives import dense_paths
from fairconn.study.participant.plan import Plan, Run

_NODE_GB = 0.35


def init_participant_wf(plan: Plan) -> Workflow:
    """Every run of one participant, their mean and their report."""
    workflow = Workflow(_name(plan))
    save_participant = Node(SaveParticipant(plan), "save_participant")
    saves = (save for number in range(len(plan.runs)) for save in _add_run(workflow, plan, number))
    for number, save in enumerate(saves):
        workflow.connect(save, "saved", save_participant, f"saved{number}")
    return workflow


def init_cohort_wf(plans: Sequence[Plan], one_node_each: bool, name: str = "participants") -> Workflow:
    """With `one_node_each`, a participant is one job: scheduling their small nodes costs more than running them."""
    workflow = Workflow(name)
    for plan in plans:
        if one_node_each:
            workflow.add_nodes([Node(_WholeParticipant(plan=plan), _name(plan), mem_gb=_NODE_GB)])
        else:
            workflow.add_nodes([init_participant_wf(plan)])
    return workflow


def _name(plan: Plan) -> str:
    """Array tasks for two sessions of one person must not share a folder."""
    return f"sub_{as_label(plan.participant)}_{digest([plan.participant, plan.filters])[:6]}"


def _parcellate(run: Run) -> Parcellate:
    image, volume, recipe = run.choice.image, run.choice.volume, run.recipes[0]
    masked = volume or image
    optional = {
        "volume_file": volume and volume.files[0],
        "volume_space": volume and volume.space,
        "mask_file": masked.mask,
        "aseg_file": masked.aseg,
        **{f"{tissue}_mask": path for tissue, path in masked.tissue_masks.items()},
        "repetition_time": recipe.images.repetition_time,
    }
    return Parcellate(
        bold_files=list(image.files),
        space=image.space,
        sidecar_files=run.sidecars,
        confounds_files=run.scan.confounds,
        signals=sorted({signal for recipe in run.recipes for signal in recipe.signals}),
        parcels=replace(recipe.parcels, atlases=tuple(run.atlases)),
        inputs_version=fingerprint(run.inputs()),
        **{field: value for field, value in optional.items() if value},
    )


def _add_run(workflow: Workflow, plan: Plan, number: int) -> list[Node]:
    run, saves = plan.runs[number], []
    parcellate = Node(_parcellate(run), f"parcellate_{number}", mem_gb=_NODE_GB)
    for position, recipe in enumerate(run.recipes):
        suffix = f"_{number}_{position}"
        censor, denoise, connect = add_recipe(workflow, parcellate, recipe, suffix)
        censor.inputs.confounds_files = denoise.inputs.confounds_files = run.scan.confounds
        denoise.inputs.as_text = connect.inputs.as_text = False
        save = Node(SaveRun(plan=plan, position=(number, position)), f"save{suffix}")
        workflow.connect([
            (parcellate, save, [*same("series_files", "repetition_time"), ("notes", "parcellate_notes")]),
            (censor, save, [*same("outliers_file", "motion_file", "dummy_scans"), ("notes", "censor_notes")]),
            (denoise, save, [*same("timeseries_files", "design_file", "degrees_of_freedom", "exclusion"),
                             ("notes", "denoise_notes")]),
            (connect, save, same("matrix_files")),
        ])  # fmt: skip
        if plan.dense.write_dense:
            dense = Node(
                DenoiseImage(denoising=recipe.denoising, fwhm=plan.dense.smoothing),
                f"dense{suffix}",
                mem_gb=0.7,
            )
            dense.inputs.bold_files = list(run.choice.image.files)
            dense.inputs.out_files = list(map(str, dense_paths(plan, run, recipe)))
            if run.choice.image.mask:
                dense.inputs.mask_file = run.choice.image.mask
            workflow.connect([
                (parcellate, dense, same("repetition_time")),
                (censor, dense, same("outliers_file", "dummy_scans")),
                (denoise, dense, same("design_file", "exclusion")),
                (dense, save, [("out_files", "dense_files")]),
            ])  # fmt: skip
        saves.append(save)
    return saves


class _WholeParticipantInputSpec(BaseInterfaceInputSpec):
    plan = traits.Instance(Plan, mandatory=True, nohash=True)


class _WholeParticipant(Step):
    """Runs one participant's nodes in order. Only Parcellate is cached: the rest cost less than caching them."""

    input_spec = _WholeParticipantInputSpec
    _always_run = True

    def run_step(self, cwd: Path) -> dict[str, Any]:
        graph, outputs = init_participant_wf(self.inputs.plan)._graph, dict[Node, Any]()
        for node in networkx.topological_sort(graph):
            for source, _, edge in graph.in_edges(node, data=True):
                for output, field in edge["connect"]:
                    setattr(node.inputs, field, getattr(outputs[source], output))
            if isinstance(node.interface, Parcellate):
                node.base_dir, node.config = f"{cwd}_images", {"execution": {"create_report": False}}
                outputs[node] = node.run().outputs
            else:
                (folder := Path(cwd, node.name)).mkdir()
                outputs[node] = node.interface.run(cwd=str(folder)).outputs
        return {}
