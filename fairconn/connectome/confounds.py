"""A run's confounds, and the regressors made from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fairconn.errors import FaultyRunError, suggest
from fairconn.settings.strategies import TISSUES, Strategy

# These compare a frame with the one before, so fMRIPrep leaves their first row empty.
_UNDEFINED_AT_FIRST = ("rmsd", "framewise_displacement", "dvars", "std_dvars")
_COMPCOR_TISSUES = ("WM", "CSF")


@dataclass(frozen=True)
class Confounds:
    """A run's confounds table, under fMRIPrep's column names.

    Attributes
    ----------
    columns : mapping of arrays of shape (n_frames,)
        The numeric columns, over all of the run's frames.
    n_frames : int
    source : str
        What messages call the table.
    compcor : mapping
        For "WM" and "CSF", the names of the tissue's aCompCor columns, strongest first.
    is_notched : bool
        Whether the pipeline has already removed breathing from the motion parameters.
    tissue_remedy : str
        What to download for the white-matter and CSF signals, where the layout keeps none in its tables.
    """

    columns: Mapping[str, np.ndarray]
    n_frames: int
    source: str = "the confounds"
    compcor: Mapping[str, Sequence[str]] = field(default_factory=dict)
    is_notched: bool = False
    tissue_remedy: str = ""

    def column(self, name: str, start: int = 0, remedy: str = "") -> np.ndarray:
        """Give a column from frame `start` on. A difference is 0 in the first row; any other gap is an error.

        `remedy` is what the user is told to do if the column is absent. By default, a similar name is suggested.
        """
        if name not in self.columns:
            hint = remedy or suggest(name, self.columns)
            raise FaultyRunError(f"There is no numeric column {name!r} in {self.source}. {hint}")
        values = np.array(self.columns[name], dtype=float)
        is_difference = name in _UNDEFINED_AT_FIRST or "derivative1" in name
        if is_difference and np.isnan(values[0]):
            values[0] = 0.0
        gaps = np.flatnonzero(~np.isfinite(values[start:]))
        if len(gaps) > 0:
            row = start + gaps[0] + 1
            raise FaultyRunError(
                f"Column {name!r} of {self.source} has no value in row {row} (not counting the header). Rerun the "
                "preprocessing of this run, or choose settings that do not use the column."
            )
        return values[start:]

    def non_steady_frames(self) -> int:
        """Count the frames up to the last one that is marked as not yet in a steady state."""
        count = 0
        for name, values in self.columns.items():
            if name.startswith("non_steady_state_outlier"):
                last_marked = np.flatnonzero(np.equal(values, 1)).max(initial=-1)
                count = max(count, int(last_marked) + 1)
        return count


class Regressors(NamedTuple):
    """The nuisance regressors by name, and notes on any that the table lacked."""

    columns: dict[str, np.ndarray]
    notes: list[str]


def build_regressors(confounds: Confounds, strategy: Strategy, extra: Sequence[str] = (), start: int = 0) -> Regressors:
    """Expand a strategy's signals into regressors.

    Parameters
    ----------
    confounds : Confounds
    strategy : Strategy
    extra : sequence of str
        Further columns, which are used as they are.
    start : int
        The number of dummy scans. The regressors begin after them, so the first backward difference is 0.
    """
    columns = {name: confounds.column(name, start, _remedy(confounds, name)) for name in strategy.signals}
    for name in strategy.differenced + strategy.squared:
        columns[f"{name}_derivative1"] = np.diff(columns[name], prepend=columns[name][0])
    for name in strategy.squared:
        columns[f"{name}_power2"] = columns[name] ** 2
        columns[f"{name}_derivative1_power2"] = columns[f"{name}_derivative1"] ** 2
    notes = []
    if strategy.compcor > 0:
        compcor = _compcor_regressors(confounds, strategy.compcor, start)
        columns.update(compcor.columns)
        notes = compcor.notes
    for name in extra:
        columns[name] = confounds.column(name, start)
    return Regressors(columns, notes)


def _remedy(confounds: Confounds, signal: str) -> str:
    advice = "Choose other --nuisance-regressors."
    if signal in TISSUES and confounds.tissue_remedy:
        advice = f"{confounds.tissue_remedy}, or choose other --nuisance-regressors."
    return f"It could not be computed from the images either. {advice}"


def _compcor_regressors(confounds: Confounds, n_components: int, start: int) -> Regressors:
    """Take each tissue's strongest components, and the cosines."""
    if not any(confounds.compcor.get(tissue) for tissue in _COMPCOR_TISSUES):
        raise FaultyRunError(
            "aCompCor needs the white-matter and CSF components that fMRIPrep 1.4 and later name in the JSON beside "
            f"{confounds.source}; none were found. Choose other --nuisance-regressors."
        )
    names: list[str] = []
    notes = []
    for tissue in _COMPCOR_TISSUES:
        components = confounds.compcor.get(tissue, [])[:n_components]
        names += components
        if len(components) < n_components:
            notes.append(
                f"Only {len(components)} of {n_components} {tissue} aCompCor components exist; those were used."
            )
    # The components were computed after this high-pass, so it belongs in the model.
    names += [name for name in confounds.columns if name.startswith("cosine")]
    return Regressors({name: confounds.column(name, start) for name in names}, notes)
