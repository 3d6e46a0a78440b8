"""A run's confounds, and the regressors made from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fairconn.errors import InputError, suggest
from fairconn.settings.strategies import Strategy

_UNDEFINED_AT_FIRST = ("rmsd", "framewise_displacement", "dvars", "std_dvars")


@dataclass(frozen=True)
class Confounds:
    """Columns over all of a run's frames. `compcor` lists each tissue's components, strongest first."""

    columns: Mapping[str, np.ndarray]
    n_frames: int
    source: str = "the confounds"
    compcor: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def column(self, name: str, start: int = 0, remedy: str = "") -> np.ndarray:
        """A column from frame `start` on. A difference is 0 in the first row; any other gap is an error."""
        if name not in self.columns:
            hint = remedy or suggest(name, self.columns)
            raise InputError(f"There is no numeric column {name!r} in {self.source}. {hint}")
        values = np.array(self.columns[name], dtype=float)
        if np.isnan(values[0]) and (name in _UNDEFINED_AT_FIRST or "derivative1" in name):
            values[0] = 0.0
        for row in start + np.flatnonzero(~np.isfinite(values[start:]))[:1]:
            raise InputError(
                f"Column {name!r} of {self.source} has no value in row {row + 1} (not counting the header). Rerun the "
                "preprocessing of this run, or choose settings that do not use the column."
            )
        return values[start:]

    def non_steady_frames(self) -> int:
        flags = [values for name, values in self.columns.items() if name.startswith("non_steady_state_outlier")]
        return int(np.flatnonzero(np.any(np.equal(flags, 1), axis=0)).max(initial=-1)) + 1 if flags else 0


def build_regressors(
    confounds: Confounds, strategy: Strategy, extra: Sequence[str] = (), start: int = 0
) -> tuple[dict[str, np.ndarray], list[str]]:
    """The regressors by name, from frame `start` on, and notes on what was lacking."""
    remedy = "It could not be computed from the images either. Choose other --nuisance-regressors."
    regressors = {name: confounds.column(name, start, remedy) for name in strategy.signals}
    for name in strategy.differenced + strategy.squared:
        regressors[f"{name}_derivative1"] = np.diff(regressors[name], prepend=regressors[name][0])
    for name in strategy.squared:
        for term in (name, f"{name}_derivative1"):
            regressors[f"{term}_power2"] = regressors[term] ** 2
    names, notes = _compcor(confounds, strategy.compcor) if strategy.compcor else ([], [])
    return regressors | {name: confounds.column(name, start) for name in (*names, *extra)}, notes


def _compcor(confounds: Confounds, wanted: int) -> tuple[list[str], list[str]]:
    if not any(confounds.compcor.get(tissue) for tissue in ("WM", "CSF")):
        raise InputError(
            "aCompCor needs the white-matter and CSF components that fMRIPrep 1.4 and later name in the JSON beside "
            f"{confounds.source}; none were found. Choose other --nuisance-regressors."
        )
    names: list[str] = []
    notes = []
    for tissue in ("WM", "CSF"):
        found = confounds.compcor.get(tissue, [])[:wanted]
        names += found
        if len(found) < wanted:
            notes.append(f"Only {len(found)} of {wanted} {tissue} aCompCor components exist; those were used.")
    # The components were computed after this high-pass, so it belongs in the model.
    return names + [name for name in confounds.columns if name.startswith("cosine")], notes
