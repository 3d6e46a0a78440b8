"""Workflows to embed: one for each stage, and one from an image to its matrices. None needs a BIDS tree.

Each has an ``inputnode`` with its nodes' file inputs, and an ``outputnode`` with their outputs.
"""

from collections.abc import Sequence
from typing import NamedTuple

from nipype import IdentityInterface, Node, Workflow

from fairconn.errors import UsageError
from fairconn.interfaces.censor import Censor
from fairconn.interfaces.connect import Connect
from fairconn.interfaces.denoise import Denoise
from fairconn.interfaces.parcellate import Parcellate
from fairconn.interfaces.stage import StageNode
from fairconn.settings.common import Execution, Selection
from fairconn.settings.participant import Averaging, Censoring, Connectivity, Denoising, Dense, Parcels
from fairconn.settings.recipe import ParticipantSettings, Recipe, refuse_given, setting_names

_IMAGE_INPUTS = ("bold_files", "mask_file", "aseg_file", "volume_file", "space", "confounds_files", "repetition_time")
_CONFOUNDS_INPUTS = ("confounds_files", "signals_file", "repetition_time")
_CENSOR_OUTPUTS = ("outliers_file", "motion_file", "dummy_scans", "exclusion")
_CHOOSING_IMAGES = ("bids_filter_file", "file_format", "hcp_variant", "hcp_registration")


class RecipeNodes(NamedTuple):
    """The nodes that apply one recipe to a parcellated run."""

    censor: Node
    denoise: Node
    connect: Node


def same(*fields: str) -> list[tuple[str, str]]:
    """List the connections between fields of one name."""
    return [(field, field) for field in fields]


def init_parcellate_wf(
    parcels: Parcels | None = None, signals: Sequence[str] | None = None, name: str = "parcellate_wf"
) -> Workflow:
    """Stream an image once, for the mean series of its parcels.

    Parameters
    ----------
    parcels : Parcels, optional
        The atlases, and the least coverage.
    signals : sequence of str, optional
        The confounds to compute from the image, where the confounds files lack them. By default, 18P's and DVARS.
    name : str
        The workflow's name.

    Notes
    -----
    Inputs: ``bold_files``; optionally ``mask_file``, ``aseg_file``, ``volume_file``, ``space``, ``confounds_files``
    and ``repetition_time``.

    Outputs: ``series_files``, ``signals_file``, ``repetition_time`` and ``notes``.
    """
    parcellate = StageNode(Parcellate(parcels=parcels or Parcels()), "parcellate")
    if signals is not None:
        parcellate.inputs.signals = list(signals)
    return _wrap(parcellate, _IMAGE_INPUTS, name)


def init_censor_wf(censoring: Censoring | None = None, name: str = "censor_wf") -> Workflow:
    """Drop a run's dummy scans, and censor its frames on FD and DVARS.

    Notes
    -----
    Inputs: ``repetition_time``, and ``confounds_files`` or ``signals_file`` or both.

    Outputs: ``outliers_file``, ``motion_file``, ``dummy_scans``, ``exclusion`` and ``notes``.
    """
    censor = StageNode(Censor(censoring=censoring or Censoring()), "censor")
    return _wrap(censor, _CONFOUNDS_INPUTS, name)


def init_denoise_wf(strategy: str = "18P", denoising: Denoising | None = None, name: str = "denoise_wf") -> Workflow:
    """Regress the nuisance signals of a `strategy` out of parcel series, and band-pass them.

    Notes
    -----
    Inputs: ``series_files`` and ``repetition_time``; optionally ``confounds_files``, ``signals_file`` and the outputs
    of `init_censor_wf`.

    Outputs: ``timeseries_files``, ``design_file``, ``degrees_of_freedom``, ``exclusion`` and ``notes``.
    """
    denoise = StageNode(Denoise(strategy=strategy, denoising=denoising or Denoising()), "denoise")
    return _wrap(denoise, ("series_files", *_CONFOUNDS_INPUTS, *_CENSOR_OUTPUTS), name)


def init_connect_wf(connectivity: Connectivity | None = None, name: str = "connect_wf") -> Workflow:
    """Correlate every region's series with every other's.

    Notes
    -----
    Inputs: ``timeseries_files``.

    Outputs: ``matrix_files``.
    """
    connect = StageNode(Connect(connectivity=connectivity or Connectivity()), "connect")
    return _wrap(connect, ["timeseries_files"], name)


def init_connectome_wf(name: str = "connectome_wf", **settings: object) -> Workflow:
    """Take one run through all four stages.

    Parameters
    ----------
    name : str
        The workflow's name.
    **settings
        The study file's keys, such as ``preset`` or ``atlases``. Those that choose images, average runs or write a
        dense image are refused, and those of a preset are passed over: `init_participant_wf` does such work.

    Notes
    -----
    Inputs: as for `init_parcellate_wf`.

    Outputs: ``timeseries_files``, ``matrix_files``, ``outliers_file``, ``motion_file`` and ``exclusion``.
    """
    recipe = _one_recipe(settings)
    inputnode = Node(IdentityInterface(list(_IMAGE_INPUTS), mandatory_inputs=False), "inputnode")
    inputnode.inputs.repetition_time = recipe.images.repetition_time or 0.0
    parcellate = StageNode(Parcellate(parcels=recipe.parcels, signals=list(recipe.signals)), "parcellate")
    outputs = ["timeseries_files", "matrix_files", "outliers_file", "motion_file", "exclusion"]
    outputnode = Node(IdentityInterface(outputs), "outputnode")

    workflow = Workflow(name)
    censor, denoise, connect = add_recipe(workflow, parcellate, recipe)
    workflow.connect([
        (inputnode, parcellate, same(*_IMAGE_INPUTS)),
        (inputnode, censor, same("confounds_files")),
        (inputnode, denoise, same("confounds_files")),
        (censor, outputnode, same("outliers_file", "motion_file")),
        (denoise, outputnode, same("timeseries_files", "exclusion")),
        (connect, outputnode, same("matrix_files")),
    ])  # fmt: skip
    return workflow


def add_recipe(workflow: Workflow, parcellate: Node, recipe: Recipe, suffix: str = "") -> RecipeNodes:
    """Wire Censor, Denoise and Connect after a Parcellate node. `suffix` ends their names."""
    censor = StageNode(Censor(censoring=recipe.censoring), f"censor{suffix}")
    denoise = StageNode(Denoise(strategy=recipe.strategy, denoising=recipe.denoising), f"denoise{suffix}")
    connect = StageNode(Connect(connectivity=recipe.connectivity), f"connect{suffix}")
    workflow.connect([
        (parcellate, censor, same("signals_file", "repetition_time")),
        (parcellate, denoise, same("series_files", "signals_file", "repetition_time")),
        (censor, denoise, same(*_CENSOR_OUTPUTS)),
        (denoise, connect, same("timeseries_files")),
    ])  # fmt: skip
    return RecipeNodes(censor, denoise, connect)


def _one_recipe(values: dict[str, object]) -> Recipe:
    beyond_one_run = [*setting_names(Dense, Averaging, Selection, Execution), *_CHOOSING_IMAGES]
    refuse_given(values, beyond_one_run, "in `init_connectome_wf`, which takes the one run that it is given")
    recipes = ParticipantSettings.from_values(values).recipes
    if len(recipes) > 1:
        raise UsageError("This workflow runs one preset and one strategy. Build one workflow for each.")
    return recipes[0]


def _wrap(node: Node, inputs: Sequence[str], name: str) -> Workflow:
    """Put one node between an inputnode and an outputnode."""
    outputs = node.outputs.copyable_trait_names()
    inputnode = Node(IdentityInterface(list(inputs), mandatory_inputs=False), "inputnode")
    outputnode = Node(IdentityInterface(outputs, mandatory_inputs=False), "outputnode")
    workflow = Workflow(name)
    workflow.connect([
        (inputnode, node, same(*inputs)),
        (node, outputnode, same(*outputs)),
    ])  # fmt: skip
    return workflow
