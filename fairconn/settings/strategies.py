"""Nuisance strategies: which signals are regressed out, and with which expansions."""

from typing import NamedTuple

# Three translations in mm, and then three rotations in radians.
MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
TISSUES = ("white_matter", "csf")
_GLOBAL = ("global_signal",)


class Strategy(NamedTuple):
    """A set of nuisance regressors. Signals are named as in fMRIPrep's confounds table.

    Attributes
    ----------
    plain : tuple of str
        Signals that give one regressor each.
    differenced : tuple of str
        Signals that give two: the signal and its backward difference.
    squared : tuple of str
        Signals that give four: those two, and the squares of both.
    compcor : int
        The aCompCor components from each of white matter and CSF. Any at all bring the cosines with them.
    """

    plain: tuple[str, ...] = ()
    differenced: tuple[str, ...] = ()
    squared: tuple[str, ...] = ()
    compcor: int = 0

    @property
    def signals(self) -> tuple[str, ...]:
        """The signals that the strategy needs, before their expansions."""
        return self.plain + self.differenced + self.squared


STRATEGIES = {
    "18P": Strategy(differenced=MOTION + _GLOBAL + TISSUES),
    "18P_nogsr": Strategy(differenced=MOTION + TISSUES),
    "24P": Strategy(squared=MOTION),
    "24P_gsr": Strategy(plain=_GLOBAL, squared=MOTION),
    "24P_wmcsf": Strategy(differenced=TISSUES, squared=MOTION),
    "27P": Strategy(plain=_GLOBAL + TISSUES, squared=MOTION),
    "27P_nogsr": Strategy(plain=TISSUES, squared=MOTION),
    "36P": Strategy(squared=MOTION + _GLOBAL + TISSUES),
    "36P_nogsr": Strategy(squared=MOTION + TISSUES),
    "acompcor": Strategy(differenced=MOTION, compcor=5),
    "acompcor_gsr": Strategy(plain=_GLOBAL, differenced=MOTION, compcor=5),
    "gsr": Strategy(differenced=_GLOBAL),
    "cortical_gsr": Strategy(differenced=("cortical_signal",)),
    "none": Strategy(),
}
