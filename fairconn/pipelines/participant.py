"""The participant level as a workflow: from a folder of preprocessed images to BIDS derivatives."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from nipype import IdentityInterface, Merge, Node, Workflow

from fairconn.errors import MissingInputError
from fairconn.interfaces.denoise import DenoiseImage
from fairconn.interfaces.parcellate import Parcellate
from fairconn.interfaces.save import DraftRun, FinishCohort, PrepareOutput, ProcessParticipant, PublishParticipant
from fairconn.io.files import digest
from fairconn.pipelines.stages import add_recipe, same
from fairconn.settings.common import Execution
from fairconn.settings.recipe import ParticipantSettings, Recipe, as_label, refuse_given, setting_names
from fairconn.study import resources
from fairconn.study.participant.derivatives import dense_names
from fairconn.study.participant.embedded import plan_everybody
from fairconn.study.participant.plan import Plan, Run
from fairconn.study.participant.process import DENSE_RUN_GB, RUN_GB, needs_processing, run_parcels


def init_participant_wf(
    input_dir: str | PathLike[str], output_dir: str | PathLike[str], *, name: str = "participant_wf", **settings: object
) -> Workflow:
    """Build the whole participant level from the stage nodes. It gives the same OUTPUT as the command.

    Building reads INPUT and OUTPUT, and changes nothing. A participant whose results are current gets no nodes. The
    others' nodes always run, so that no number comes from Nipype's cache.

    Parameters
    ----------
    input_dir : path
        The preprocessed data, which must exist by now.
    output_dir : path
        Where the derivatives and the reports go.
    name : str
        The workflow's name.
    **settings
        The participant level's keys in a study file, such as ``atlases``, ``participant_label`` or ``overwrite``.
        Those that say how to run, such as ``nprocs``, are refused: they belong to ``Workflow.run``.

    Raises
    ------
    InputError
        If a setting is wrong, a participant's data cannot be used, or OUTPUT holds results of other settings.

    Notes
    -----
    Outputs: ``output_dir``, which is given once every participant is published, and ``report_files``.
    """
    how_to_run = [setting for setting in setting_names(Execution) if setting != "overwrite"]
    refuse_given(settings, how_to_run, "in a workflow, which runs as its own `base_dir` and plugin say")
    checked_settings = ParticipantSettings.from_values(settings)
    input_dir = Path(input_dir).expanduser().resolve()
    output_dir = Path(output_dir).expanduser().resolve()
    if not input_dir.is_dir():
        raise MissingInputError(f"INPUT {input_dir} is not a folder. Give the folder that holds the data.")
    cohort = plan_everybody(input_dir, output_dir, checked_settings)
    waiting = [plan for plan in cohort.plans if needs_processing(plan)]

    prepare = Node(PrepareOutput(cohort=cohort), "prepare")
    finish = Node(FinishCohort(input_dir=input_dir, settings=checked_settings), "finish")
    outputnode = Node(IdentityInterface(["output_dir", "report_files"]), "outputnode")
    workflow = Workflow(name)
    workflow.connect([
        (prepare, finish, same("output_dir")),
        (finish, outputnode, same("output_dir", "report_files")),
    ])  # fmt: skip
    if waiting:
        published = Node(Merge(len(waiting)), "published", overwrite=True, run_without_submitting=True)
        workflow.connect(published, "out", finish, "published")
        for number, plan in enumerate(waiting, start=1):
            single_participant_wf = _init_single_participant_wf(plan)
            workflow.connect([
                (prepare, single_participant_wf, [("output_dir", "inputnode.output_dir")]),
                (single_participant_wf, published, [("publish.report_file", f"in{number}")]),
            ])  # fmt: skip
    return workflow


def _init_single_participant_wf(plan: Plan) -> Workflow:
    """Wire every run of one participant to the node that publishes them."""
    workflow = Workflow(node_name(plan))
    inputnode = Node(IdentityInterface(["output_dir"]), "inputnode")
    drafts: list[Node] = []
    for run_number, run in enumerate(plan.runs):
        parcellate = Node(_parcellate(run), f"parcellate_{run_number}", overwrite=True, mem_gb=RUN_GB)
        # Nothing reads this input. It holds the work back until OUTPUT has been prepared.
        workflow.connect(inputnode, "output_dir", parcellate, "inputs_version")
        for recipe in run.recipes:
            drafts.append(_add_run(workflow, parcellate, plan, run, recipe, suffix=f"_{len(drafts)}"))

    drafted = Node(Merge(len(drafts)), "drafted", overwrite=True, run_without_submitting=True)
    publish = Node(PublishParticipant(plan=plan), "publish")
    for number, draft in enumerate(drafts, start=1):
        workflow.connect(draft, "draft_dir", drafted, f"in{number}")
    workflow.connect(drafted, "out", publish, "draft_dirs")
    return workflow


def _parcellate(run: Run) -> Parcellate:
    image = run.choice.image
    parcellate = Parcellate(
        bold_files=list(image.files),
        space=image.space,
        sidecar_files=run.sidecars,
        confounds_files=run.scan.confounds,
        signals=run.signals,
        parcels=run_parcels(run),
        repetition_time=run.recipes[0].images.repetition_time or 0.0,
    )
    if run.choice.volume:
        parcellate.inputs.volume_file = run.choice.volume.files[0]
        parcellate.inputs.volume_space = run.choice.volume.space
    volume = run.choice.volume or image
    if volume.mask:
        parcellate.inputs.mask_file = volume.mask
    if volume.aseg:
        parcellate.inputs.aseg_file = volume.aseg
    for tissue, path in volume.tissue_masks.items():
        setattr(parcellate.inputs, f"{tissue}_mask", path)
    return parcellate


def _add_run(workflow: Workflow, parcellate: Node, plan: Plan, run: Run, recipe: Recipe, suffix: str) -> Node:
    """Wire one recipe after a run's Parcellate, and return the node that drafts its files."""
    censor, denoise, connect = add_recipe(workflow, parcellate, recipe, suffix)
    for node in (censor, denoise):
        node.inputs.confounds_files = run.scan.confounds
    for node in (parcellate, censor, denoise):
        node.inputs.exclude_faulty = plan.excludes_faulty_runs
    for node in (denoise, connect):
        node.inputs.as_text = False
    for node in (censor, denoise, connect):
        node.overwrite = True

    draft = Node(DraftRun(plan=plan, planned_run=run, recipe=recipe), f"draft{suffix}")
    workflow.connect([
        (parcellate, draft, [*same("series_files", "repetition_time"), ("notes", "parcellate_notes")]),
        (censor, draft, [*same("outliers_file", "motion_file", "dummy_scans"), ("notes", "censor_notes")]),
        (denoise, draft, [*same("timeseries_files", "design_file", "degrees_of_freedom", "exclusion"),
                          ("notes", "denoise_notes")]),
        (connect, draft, same("matrix_files")),
    ])  # fmt: skip
    if plan.settings.dense.write_dense:
        dense = Node(_denoise_image(plan, run, recipe), f"dense{suffix}", mem_gb=DENSE_RUN_GB)
        workflow.connect([
            (parcellate, dense, same("repetition_time")),
            (censor, dense, same("outliers_file", "dummy_scans")),
            (denoise, dense, same("design_file", "exclusion")),
            (dense, draft, [("out_files", "dense_files")]),
        ])  # fmt: skip
    return draft


def _denoise_image(plan: Plan, run: Run, recipe: Recipe) -> DenoiseImage:
    denoise_image = DenoiseImage(
        bold_files=list(run.choice.image.files),
        out_files=[Path(name).name for name in dense_names(plan, run, recipe)],
        denoising=recipe.denoising,
        fwhm=plan.settings.dense.smoothing,
    )
    if run.choice.image.mask:
        denoise_image.inputs.mask_file = run.choice.image.mask
    return denoise_image


def init_command_wf(plans: Sequence[Plan], outcomes_dir: Path) -> Workflow:
    """Build the workflow that the command runs: one node for each participant.

    Each node that ends well says what it did in its `outcome_file`.
    """
    execution = plans[0].settings.execution
    run_gb = DENSE_RUN_GB if plans[0].settings.dense.write_dense else RUN_GB
    runs_at_once = 1  # a cluster's job has one CPU
    if execution.use_plugin is None:
        runs_at_once = min(resources.cpus(execution), int(resources.memory_gb(execution) / run_gb))
    cpus_each = max(1, runs_at_once // len(plans))

    nodes = []
    for plan in plans:
        cpus = min(cpus_each, len(plan.runs))
        process = ProcessParticipant(plan=plan, cpus=cpus, outcome_file=outcome_file(plan, outcomes_dir))
        nodes.append(Node(process, node_name(plan), n_procs=cpus, mem_gb=cpus * run_gb))
    workflow = Workflow("participants")
    workflow.add_nodes(nodes)
    return workflow


def node_name(plan: Plan) -> str:
    """Name a participant's node or workflow. The hash keeps labels apart that differ only in punctuation."""
    return f"sub_{as_label(plan.participant)}_{digest([plan.participant, plan.filters])[:6]}"


def outcome_file(plan: Plan, outcomes_dir: Path) -> Path:
    """Give the file in which a participant's node says what it did."""
    return outcomes_dir / f"{node_name(plan)}.json"
