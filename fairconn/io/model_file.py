"""A fitted model on disk: an .npz of plain arrays and one JSON text, with a format version and no pickle."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from fairconn import __version__
from fairconn.errors import InputError
from fairconn.io.files import write_arrays
from fairconn.models.confounds import ConfoundCoding
from fairconn.models.prediction.fitted import FittedModel

FORMAT = 1
_ARRAYS = ("edge_means", "edge_fits", "fit_of", "target_fit", "used", "weights", "intercept", "penalties")


def save_model(path: Path | str, model: FittedModel, regions: Sequence[str], kind: str = "pearson") -> Path:
    """`regions` names the matrix whose upper triangle, row by row and as Fisher z, the model was fitted on."""
    described = {
        **{"format": FORMAT, "fairconn": __version__, "regions": list(regions), "kind": kind},
        **{"targets": model.targets, "coding": asdict(model.coding), "correlation": model.correlation},
    }
    return write_arrays(
        Path(path), {"description": json.dumps(described)} | {name: getattr(model, name) for name in _ARRAYS}
    )


def load_model(path: Path | str) -> tuple[FittedModel, list[str], str]:
    """The model, its regions and its kind of connectivity."""
    try:
        with np.load(path, allow_pickle=False) as stored:
            described = json.loads(str(stored["description"]))
            if described["format"] > FORMAT:
                raise InputError(
                    f"{path} was saved by fairconn {described['fairconn']}, in a newer format. Upgrade fairconn."
                )
            arrays = {name: stored[name] for name in _ARRAYS}
        model = FittedModel(
            described["targets"], ConfoundCoding(**described["coding"]), described["correlation"], **arrays
        )
        return model, described["regions"], described["kind"]
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, MemoryError, zipfile.BadZipFile):
        raise InputError(
            f"{path} is not a fairconn model, or is damaged. Give the model.npz that --save-model wrote."
        ) from None
