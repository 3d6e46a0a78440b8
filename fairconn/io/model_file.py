"""A fitted model on disk: an .npz of plain arrays and one JSON text, with a format version and no pickle."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fairconn import __version__
from fairconn.errors import InputError
from fairconn.io.files import write_arrays
from fairconn.models.confounds import ConfoundCoding, Factor
from fairconn.models.prediction.fitted import FittedModel
from fairconn.models.prediction.sketch import Sketches

# Format 2 added the knots of splines, the sketches of the training scans, and the types of QC measures.
FORMAT = 2
# The fields of FittedModel that are stored as arrays. The others are in the JSON text, "description".
_ARRAYS = ("edge_means", "edge_fits", "fit_of", "target_fit", "used", "weights", "intercept", "penalties")
# What NumPy, zipfile and json raise for a file that is something else, or is cut short.
_SIGNS_OF_DAMAGE = (ValueError, KeyError, TypeError, EOFError, MemoryError, zipfile.BadZipFile)


class SavedModel(NamedTuple):
    """The contents of a model file.

    Attributes
    ----------
    model : FittedModel
    regions : list of str
        The regions of the matrices that it was fitted on, in order.
    kind : str
        The kind of connectivity, such as "pearson".
    """

    model: FittedModel
    regions: list[str]
    kind: str


def save_model(path: Path | str, model: FittedModel, regions: Sequence[str], kind: str = "pearson") -> Path:
    """Write a fitted model, so that `load_model` and the command's ``--apply-model`` can use it.

    Parameters
    ----------
    path : path-like
        The file to write, usually ``model.npz``.
    model : FittedModel
        Such as a fitted `ConnectomeRegressor`'s ``model_``.
    regions : sequence of str
        The regions of the matrix whose upper triangle, row by row and as Fisher z, the model was fitted on.
    kind : str, default "pearson"
        The kind of connectivity.

    Returns
    -------
    Path
        The file that was written.
    """
    description = {
        "format": FORMAT,
        "fairconn": __version__,
        "regions": list(regions),
        "kind": kind,
        "targets": model.targets,
        "coding": asdict(model.coding),
        "correlation": model.correlation,
        "measure_types": model.measure_types,
    }
    contents: dict[str, Any] = {"description": json.dumps(description)}
    for name in _ARRAYS:
        contents[name] = getattr(model, name)
    if model.sketches is not None:
        contents["sketch_bins"] = model.sketches.bins
        contents["sketch_bits"] = model.sketches.bits
    return write_arrays(Path(path), contents)


def load_model(path: Path | str) -> SavedModel:
    """Read a model that `save_model` or the command's ``--save-model`` wrote.

    Returns
    -------
    SavedModel
        The model, its regions and its kind of connectivity.

    Raises
    ------
    InputError
        If the file is not a model, is damaged, or has a newer format.
    """
    try:
        return _read(path)
    except InputError:  # which is a ValueError, but says more than the message below
        raise
    except _SIGNS_OF_DAMAGE:
        raise InputError(
            f"{path} is not a fairconn model, or is damaged. Give the model.npz that --save-model wrote."
        ) from None


def _read(path: Path | str) -> SavedModel:
    with np.load(path, allow_pickle=False) as stored:
        description = json.loads(str(stored["description"]))
        if description["format"] > FORMAT:
            raise InputError(
                f"{path} was saved by fairconn {description['fairconn']}, in a newer format. Upgrade fairconn."
            )
        arrays = {name: stored[name] for name in _ARRAYS}
        sketches = Sketches(stored["sketch_bins"], stored["sketch_bits"]) if "sketch_bins" in stored else None
    model = FittedModel(
        targets=description["targets"],
        coding=_read_coding(description["coding"]),
        correlation=description["correlation"],
        sketches=sketches,
        measure_types=description.get("measure_types", {}),
        **arrays,
    )
    return SavedModel(model, description["regions"], description["kind"])


def _read_coding(stored: dict[str, Any]) -> ConfoundCoding:
    """Rebuild the confounds' coding. JSON holds each factor as a list."""
    terms = []
    for term in stored["terms"]:
        terms.append([Factor(column, power) for column, power in term])
    return ConfoundCoding(terms, stored["levels"], stored["centre"], stored["spread"], stored.get("knots", {}))
