"""Settings of the simulator."""

from dataclasses import dataclass

from fairconn.settings.declare import Settings, setting


@dataclass(frozen=True)
class Simulation(Settings):
    """The size of a simulated cohort, and what is planted in it."""

    title = "The simulated cohort"

    people: int = setting(300, "How many people.", "N", low=1)
    regions: int = setting(24, "How many regions.", "N", low=8, high=2000)
    n_sites: int = setting(4, "How many sites.", "N", low=1)
    focal_share: float = setting(0.35, "The share of families in group B.", "SHARE", high=1)
    explainable: float = setting(
        0.75, "The share of a planted target's variance that the brain holds.", "SHARE", high=1
    )
    planted_gap: bool = setting(True, "Make `gap` and `shifted` follow connectivity differently in group B.")
    extra_targets: int = setting(0, "Further targets that follow connectivity.", "N")
    seed: int = setting(0, "The seed.", "N")


@dataclass(frozen=True)
class Scans(Settings):
    """The form in which a simulated cohort is written."""

    title = "The simulated data"

    data: str = setting("images", "fMRIPrep-style images, or one file of matrices.", choices=("images", "connectomes"))
    frames: int = setting(300, "Frames in a run, 2 s apart.", "N", low=20)
    runs: int = setting(1, "Runs of each person.", "N", low=1)
