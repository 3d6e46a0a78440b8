"""Settings of the participant level."""

from dataclasses import dataclass
from pathlib import Path

from fairconn.errors import UsageError
from fairconn.settings.declare import Settings, setting
from fairconn.settings.presets import PRESETS
from fairconn.settings.strategies import STRATEGIES

# Each kind of connectivity, with its `stat` entity in file names.
KINDS = {"pearson": "pearsoncorrelation", "partial": "partialcorrelation"}

# Thermal noise sets a run's usual DVARS, and differs between scanners. So the default limit is relative to it.
DVARS_OVER_MEDIAN = 1.5
DVARS_SDS = 4
# Standardized DVARS lies near 1, so a larger limit must be meant for the other scale.
_LARGEST_STANDARDIZED_DVARS = 10
# A notch that starts under this many breaths a minute was most likely given in Hz.
_SLOWEST_BREATHING = 1


@dataclass(frozen=True)
class Images(Settings):
    """Which of a participant's images to read, and their repetition time."""

    title = "Which images"

    bids_filter_file: Path | None = setting(
        None, "A JSON file whose `bold` entry gives the entities that a run must have.", "FILE"
    )
    file_format: str | None = setting(
        None,
        "The kind of image to read. By default, the first of these that the atlas fits.",
        choices=("cifti", "nifti", "gifti"),
    )
    hcp_variant: str | None = setting(
        None,
        "Which cleaning of HCP data to read, where there are several.",
        choices=("minimal", "fix", "2025"),
    )
    hcp_registration: str | None = setting(
        None,
        "Which surface registration of HCP data to read; MSMAll if present.",
        choices=("MSMAll", "MSMSulc"),
    )
    repetition_time: float | None = setting(
        None, "The repetition time, in place of the sidecar's and the header's.", "SECONDS", low=0.05, high=20
    )


@dataclass(frozen=True)
class Recipes(Settings):
    """The presets and nuisance strategies that run side by side."""

    title = "Recipes"

    preset: tuple[str, ...] = setting(
        (), "A paper's recipe, or several. Other settings change it.", choices=tuple(PRESETS)
    )
    nuisance_regressors: tuple[str, ...] = setting(
        ("18P",), "What to regress out. Several run side by side.", choices=tuple(STRATEGIES), aliases=["-p"]
    )


@dataclass(frozen=True)
class Censoring(Settings):
    """Which frames and runs are left out for motion."""

    title = "Censoring"

    dummy_scans: str = setting("auto", "Leading frames to drop; `auto` drops the non-steady-state ones.", "N")
    fd_type: str = setting("jenkinson", "The measure of frame displacement.", choices=("jenkinson", "power"))
    fd_thresh: float = setting(0.3, "Flag frames with a larger FD; 0 is off.", "MM", aliases=["-f"])
    dvars_type: str = setting(
        "scaled",
        "DVARS on a median of 1000, or in units of its expected value.",
        choices=("scaled", "standardized"),
    )
    dvars_thresh: float | None = setting(
        None,
        "Flag frames with a larger DVARS; 0 is off. By default, the limit follows each run's noise floor.",
        "N",
    )
    censor_before: int = setting(1, "Frames to censor before a flagged one.", "N")
    censor_after: int = setting(2, "Frames to censor after a flagged one.", "N")
    min_segment: int = setting(5, "Censor kept stretches with fewer frames.", "N")
    max_censored: float = setting(0.5, "Exclude a run with a larger share censored; 0 is off.", "SHARE", high=1)
    max_fd: float = setting(0.0, "Exclude a run in which any FD reaches this; 0 is off.", "MM")
    band_stop_min: float = setting(0.0, "Lower edge of a respiratory notch on the motion traces; 0 is off.", "BPM")
    band_stop_max: float = setting(0.0, "Upper edge of that notch, in breaths per minute.", "BPM")

    def check(self) -> None:
        """Refuse unreadable dummy scans, a notch without a band, and a DVARS limit on the wrong scale."""
        if self.dummy_scans != "auto" and not self.dummy_scans.isdigit():
            raise UsageError(f"--dummy-scans takes a number of frames or `auto`; found {self.dummy_scans!r}.")
        has_notch = self.band_stop_min or self.band_stop_max
        if has_notch and not _SLOWEST_BREATHING < self.band_stop_min < self.band_stop_max:
            raise UsageError(
                "--band-stop-min must be below --band-stop-max, both in breaths per minute (such as 18.6 and 25.8); "
                f"found {self.band_stop_min:g} and {self.band_stop_max:g}."
            )
        if self.dvars_type == "standardized" and (self.dvars_thresh or 0) > _LARGEST_STANDARDIZED_DVARS:
            raise UsageError(
                f"Standardized DVARS lies near 1, so a limit of {self.dvars_thresh:g} would flag nothing. Give "
                "--dvars-thresh too, such as 1.5."
            )

    @property
    def censors_on_dvars(self) -> bool:
        """Whether the DVARS rule is on, with a fixed limit or with the run's own."""
        return self.dvars_thresh != 0

    @property
    def dvars_column(self) -> str:
        """The confounds table's column for this type of DVARS."""
        return "dvars" if self.dvars_type == "scaled" else "std_dvars"


@dataclass(frozen=True)
class Denoising(Settings):
    """The regression and filtering of a run's time series."""

    title = "Denoising"

    extra_regressors: tuple[str, ...] = setting((), "Confounds columns to regress out as well.", "COLUMN")
    denoise_order: str = setting(
        "joint",
        "`joint` filters data and regressors alike, then regresses. `sequential` is the papers' order: regression, "
        "Lomb-Scargle filling, then a DFT band-pass.",
        choices=("joint", "sequential"),
    )
    detrend: bool = setting(True, "Remove a linear trend.")
    lower_bpf: float = setting(0.009, "Lower edge of the pass band; 0 is off.", "HZ")
    upper_bpf: float = setting(0.08, "Upper edge of the pass band; 0 is off.", "HZ")
    bpf_order: int = setting(2, "Order of the Butterworth filter.", "N", low=1, high=8)
    disable_bandpass_filter: bool = setting(False, "Do not filter.")
    min_dof: float = setting(10.0, "Exclude a run with fewer degrees of freedom; 0 is off.", "N")
    max_missing_parcels: float = setting(
        0.5, "Exclude a run in which a larger share of an atlas's parcels is n/a; 0 is off.", "SHARE", high=1
    )

    def check(self) -> None:
        """Refuse an empty pass band."""
        if self.upper_bpf and self.lower_bpf >= self.upper_bpf:
            raise UsageError(f"--lower-bpf ({self.lower_bpf:g}) must be below --upper-bpf ({self.upper_bpf:g}).")


@dataclass(frozen=True)
class Parcels(Settings):
    """The atlases, and how much of a parcel must be covered."""

    title = "Parcels"

    atlases: tuple[str, ...] = setting(
        ("Schaefer400x17+Sub19",),
        "Atlas files, or names: Schaefer<parcels>x<7 or 17>, alone or with +Sub19, +aseg or +TianS<1 to 4>.",
        "NAME_OR_FILE",
    )
    min_coverage: float = setting(0.5, "A parcel with a smaller share covered is n/a.", "SHARE", high=1)

    def check(self) -> None:
        """Make the paths of atlas files absolute, since nodes run in folders of their own."""
        atlases = []
        for atlas in self.atlases:
            is_file = "." in atlas  # no built-in name has a dot
            atlases.append(str(Path(atlas).expanduser().absolute()) if is_file else atlas)
        object.__setattr__(self, "atlases", tuple(atlases))


@dataclass(frozen=True)
class Connectivity(Settings):
    """The kinds of matrix that are computed from the parcels' series."""

    title = "Connectivity"

    kinds: tuple[str, ...] = setting(("pearson",), "The matrices to compute.", choices=tuple(KINDS))
    partial_ridge: float = setting(0.1, "The ridge of the partial correlation.", "RHO", low=1e-6)


@dataclass(frozen=True)
class Averaging(Settings):
    """How a participant's runs become one connectome."""

    title = "Averaging"

    min_time: float = setting(240.0, "Exclude a participant with fewer seconds kept; 0 is off.", "SECONDS")
    combine_sessions: bool = setting(False, "Average over sessions as well as runs.")


@dataclass(frozen=True)
class Dense(Settings):
    """Whether the denoised image is written, and how it is smoothed."""

    title = "Dense images"

    write_dense: bool = setting(False, "Also write each run's denoised image.")
    smoothing: float = setting(0.0, "FWHM of the smoothing of that image. Connectomes are not smoothed.", "MM", high=20)

    def check(self) -> None:
        """Refuse smoothing where no image is written."""
        if self.smoothing and not self.write_dense:
            raise UsageError("--smoothing changes only the dense image. Add --write-dense, or leave it out.")


GROUPS = (Images, Recipes, Censoring, Denoising, Parcels, Connectivity, Averaging, Dense)
