"""The names of a participant's files, which follow XCP-D 26. Every path starts at the participant's folder."""

from collections.abc import Mapping
from dataclasses import dataclass

from fairconn.io.entities import build_name
from fairconn.io.images import EXTENSIONS
from fairconn.settings.participant import KINDS
from fairconn.settings.recipe import Recipe

SUFFIXES = ("timeseries", "relmat", "outliers", "motion", "design", "qc", "bold", "plotted")
ENDINGS = (".tsv", ".json", ".npz", *EXTENSIONS.values())


@dataclass(frozen=True)
class Names:
    """The names of the files of one run under one recipe, or of one mean."""

    entities: Mapping[str, str]

    @property
    def stem(self) -> str:
        """What the run or the mean is called in reports and messages."""
        return build_name(self.entities, "", "").removesuffix("_")

    @property
    def plotted(self) -> str:
        """The arrays that a run's figures are drawn from."""
        return f"figures/{self.stem}_plotted.npz"

    def table(self, suffix: str, **more_entities: str) -> str:
        """Name a TSV. XCP-D leaves the density out of these names."""
        return self._in_func(suffix, ".tsv", den="", **more_entities)

    def timeseries(self, atlas_label: str) -> str:
        """Name an atlas's denoised series."""
        return self.table("timeseries", atlas=atlas_label, stat="mean")

    def coverage(self, atlas_label: str) -> str:
        """Name the coverage of an atlas's parcels."""
        return self.table("bold", atlas=atlas_label, stat="coverage")

    def matrix(self, atlas_label: str, kind: str) -> str:
        """Name an atlas's matrix of one kind."""
        return self.table("relmat", atlas=atlas_label, stat=KINDS[kind])

    def dense(self, file_format: str, smoothing: float) -> list[str]:
        """Name the denoised image: one file, or GIFTI's left and right."""
        description = dense_description(smoothing) + self.entities["desc"]
        hemispheres = ("L", "R") if file_format == "gifti" else ("",)
        return [self._in_func("bold", EXTENSIONS[file_format], desc=description, hemi=side) for side in hemispheres]

    def _in_func(self, suffix: str, extension: str, **more_entities: str) -> str:
        name = build_name({**self.entities, **more_entities}, suffix, extension)
        if "ses" in self.entities:
            return f"ses-{self.entities['ses']}/func/{name}"
        return f"func/{name}"


def run_names(entities: Mapping[str, str], recipe: Recipe) -> Names:
    """Name the files of the run that has these entities."""
    return Names({**entities, "desc": recipe.label})


def mean_names(entities: Mapping[str, str], recipe: Recipe) -> Names:
    """Name the files of the mean that the run with these entities is a part of."""
    shared = {key: label for key, label in entities.items() if key not in averaged_entities(recipe)}
    return Names({**shared, "desc": f"mean{recipe.label}"})


def averaged_entities(recipe: Recipe) -> tuple[str, ...]:
    """List the entities in which the runs of one mean may differ."""
    if recipe.averaging.combine_sessions:
        return ("run", "dir", "ses")
    return ("run", "dir")


def dense_description(smoothing: float) -> str:
    """Give the start of a dense image's ``desc``."""
    return "denoisedSmoothed" if smoothing else "denoised"


def descriptions(recipe: Recipe) -> list[str]:
    """List every ``desc`` that a recipe's files can have."""
    return [start + recipe.label for start in ("", "mean", "denoised", "denoisedSmoothed")]


def sidecar_name(name: str) -> str:
    """Name the JSON that goes with a file."""
    folder, _, file_name = name.rpartition("/")
    return f"{folder}/{file_name.partition('.')[0]}.json"


def is_mean_quality(name: str) -> bool:
    """Whether a file is a mean's QC, without which the group level does not use the mean."""
    return name.endswith("_qc.tsv") and "_desc-mean" in name


def series_part(atlas_label: str) -> str:
    """Name the part of a manifest that holds an atlas's series and coverage."""
    return f"atlas-{atlas_label}"


def matrix_part(atlas_label: str, kind: str) -> str:
    """Name the part of a manifest that holds an atlas's matrices of one kind."""
    return f"atlas-{atlas_label}_{kind}"
