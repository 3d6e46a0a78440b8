"""Workflows to embed: one per stage, and one from an image to its matrices. None needs a BIDS tree.

Each has an `inputnode` with its nodes' file inputs and an `outputnode` with their outputs.
"""

from collections.abc import Sequence

from nipype import IdentityInterface, Node, Workflow

from fairconn.interfaces.censor import Censor
from fairconn.interfaces.connect import Connect
from fairconn.interfaces.denoise import Denoise
from fairconn.interfaces.parcellate import Parcellate
from fairconn.settings.participant import Censoring, Connectivity, Denoising, Parcels
from fairconn.settings.recipe import Recipe, one_recipe

_IMAGES = (
    "bold_files",
    "mask_file",
    "aseg_file",
    "volume_file",
    "space",
    "confounds_files",
    "repetition_time",
)
_CONFOUNDS = ("confounds_files", "signals_file", "repetition_time")
CENSORED = ("outliers_file", "motion_file", "dummy_scans", "exclusion")


def same(*fields: str) -> list[tuple[str, str]]:
    """Connections between fields of one name."""
    return [(field, field) for field in fields]


def _around(node: Node, inputs: Sequence[str], name: str) -> Workflow:
    outputs = node.outputs.copyable_trait_names()
    workflow = Workflow(name)
    workflow.connect([
        (Node(IdentityInterface(list(inputs), mandatory_inputs=False), "inputnode"), node, same(*inputs)),
        (node, Node(IdentityInterface(outputs, mandatory_inputs=False), "outputnode"), same(*outputs)),
    ])  # fmt: skip
    return workflow


def init_parcellate_wf(
    parcels: Parcels | None = None, signals: Sequence[str] | None = None, name: str = "parcellate_wf"
) -> Workflow:
    """Stream an image once. `signals` are computed where the confounds lack them; by default, 18P's and DVARS.

    Inputs: bold_files; optionally mask_file, aseg_file, volume_file, space, confounds_files, repetition_time.
    Outputs: series_files, signals_file, repetition_time, notes.
    """
    parcellate = Parcellate(parcels=parcels or Parcels(), **({} if signals is None else {"signals": list(signals)}))
    return _around(Node(parcellate, "parcellate"), _IMAGES, name)


def init_censor_wf(censoring: Censoring | None = None, name: str = "censor_wf") -> Workflow:
    """Inputs: repetition_time, and confounds_files or signals_file or both.

    Outputs: outliers_file, motion_file, dummy_scans, exclusion, notes.
    """
    return _around(Node(Censor(censoring=censoring or Censoring()), "censor"), _CONFOUNDS, name)


def init_denoise_wf(strategy: str = "18P", denoising: Denoising | None = None, name: str = "denoise_wf") -> Workflow:
    """Inputs: series_files, repetition_time; optionally confounds_files, signals_file and Censor's outputs.

    Outputs: timeseries_files, design_file, degrees_of_freedom, exclusion, notes.
    """
    denoise = Node(Denoise(strategy=strategy, denoising=denoising or Denoising()), "denoise")
    return _around(denoise, ("series_files", *_CONFOUNDS, *CENSORED), name)


def init_connect_wf(connectivity: Connectivity | None = None, name: str = "connect_wf") -> Workflow:
    """Inputs: timeseries_files. Outputs: matrix_files."""
    return _around(Node(Connect(connectivity=connectivity or Connectivity()), "connect"), ["timeseries_files"], name)


def add_recipe(workflow: Workflow, parcellate: Node, recipe: Recipe, suffix: str = "") -> tuple[Node, Node, Node]:
    """Wire Censor, Denoise and Connect after a Parcellate node."""
    censor = Node(Censor(censoring=recipe.censoring), f"censor{suffix}")
    denoise = Node(Denoise(strategy=recipe.strategy, denoising=recipe.denoising), f"denoise{suffix}")
    connect = Node(Connect(connectivity=recipe.connectivity), f"connect{suffix}")
    workflow.connect([
        (parcellate, censor, same("signals_file", "repetition_time")),
        (parcellate, denoise, same("series_files", "signals_file", "repetition_time")),
        (censor, denoise, same(*CENSORED)),
        (denoise, connect, same("timeseries_files")),
    ])  # fmt: skip
    return censor, denoise, connect


def init_connectome_wf(name: str = "connectome_wf", **settings: object) -> Workflow:
    """All four stages for one run. `settings` are the study file's keys, such as `preset` or `atlases`.

    Inputs: as `init_parcellate_wf`.
    Outputs: timeseries_files, matrix_files, outliers_file, motion_file, exclusion.
    """
    recipe = one_recipe(settings)
    inputnode = Node(IdentityInterface(list(_IMAGES), mandatory_inputs=False), "inputnode")
    outputs = ["timeseries_files", "matrix_files", "outliers_file", "motion_file", "exclusion"]
    outputnode = Node(IdentityInterface(outputs), "outputnode")
    parcellate = Node(Parcellate(parcels=recipe.parcels, signals=list(recipe.signals)), "parcellate")
    inputnode.inputs.repetition_time = recipe.images.repetition_time or 0.0
    workflow = Workflow(name)
    censor, denoise, connect = add_recipe(workflow, parcellate, recipe)
    workflow.connect([
        (inputnode, parcellate, same(*_IMAGES)),
        (inputnode, censor, same("confounds_files")),
        (inputnode, denoise, same("confounds_files")),
        (censor, outputnode, same("outliers_file", "motion_file")),
        (denoise, outputnode, same("timeseries_files", "exclusion")),
        (connect, outputnode, same("matrix_files")),
    ])  # fmt: skip
    return workflow
