"""`analysis.json`: what each stage of an analysis was made from, and which files it wrote."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from fairconn.errors import InputError
from fairconn.io.files import read_json, write_json

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class StageRecord:
    """What the records of all stages hold.

    Attributes
    ----------
    key : str
        A hash of all that the stage was made from. The stage is current while a new plan gives the same key.
    settings : dict
        The settings behind its numbers, by their study-file keys.
    request : dict, optional
        The settings that asked for it, from which it can be planned again. Release 0.1.0 wrote none.
    files : dict
        The size in bytes of each file that it wrote, by name.
    checksums : dict
        A hash of each file's content, by name. Release 0.1.0 wrote none.
    """

    name: ClassVar[str]

    key: str
    settings: dict[str, Any]
    request: dict[str, Any] | None = None
    files: dict[str, int] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class QualityRecord(StageRecord):
    """The record of the cohort's QC.

    Attributes
    ----------
    exclusions : dict
        For each denoising strategy, how many people were excluded for each reason.
    recipes : dict
        For each strategy, the settings of our participant level, where that made the connectomes.
    """

    name = "cohort"

    exclusions: dict[str, dict[str, int]]
    recipes: dict[str, dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class PredictionRecord(StageRecord):
    """The record of the predictions. It holds counts and no IDs, since the shareable report is drawn from it.

    Attributes
    ----------
    steps : list of (str, int)
        How many people were scanned, were dropped for each reason, and are in the analysis.
    notes : list of str
        What the user should know about the people.
    source : str, optional
        The connectomes, in words. Ready-made predictions have none.
    recipe : dict, optional
        The settings of our participant level, where that made the connectomes.
    atlas : str, optional
        Where the atlas lay when the analysis ran.
    regions : list of str
        The regions' names, in the order of the edges.
    blocks : list of str
        The columns within which people were shuffled.
    families : int
        How many families there are, counting each unrelated person as one.
    constant_confounds : list of str
        The confound terms that were asked for, but are the same for everybody.
    table_notes : list of str
        Those of the notes that come from the phenotype tables, and can change while the predictions stay current.
    persons : int, optional
        How many different people the analysis has. Release 0.1.0 wrote none.
    unasked : list of str
        The columns that were used as the families or as confounds because of their names.
    splines : dict
        The number of knots of each confound that entered as a spline.
    lookalikes : int
        How many scans look like another's, and were counted as related for that.
    draws : int, optional
        The permutations of the whole-brain test. Ready-made predictions have none.
    splits : int, optional
        The train-test splits, where models were fitted here.
    regionwise_model : str, optional
        The model of the region maps, if there are any.
    region_draws : int, optional
        The permutations of the region maps.
    """

    name = "prediction"

    steps: list[tuple[str, int]]
    notes: list[str]
    source: str | None
    recipe: dict[str, Any] | None
    atlas: str | None
    regions: list[str]
    blocks: list[str]
    families: int
    constant_confounds: list[str] = field(default_factory=list)
    table_notes: list[str] = field(default_factory=list)
    persons: int | None = None
    unasked: list[str] = field(default_factory=list)
    splines: dict[str, int] = field(default_factory=dict)
    lookalikes: int = 0
    draws: int | None = None
    splits: int | None = None
    regionwise_model: str | None = None
    region_draws: int | None = None

    @property
    def unit(self) -> str:
        """What the steps and the tables count: "people", or "scans" where somebody has several."""
        _, n_rows = self.steps[-1]
        return "scans" if self.persons and self.persons < n_rows else "people"

    @property
    def sample_size(self) -> str:
        """The size of the analysis in words, such as "80 people" or "160 scans of 80 people"."""
        _, n_rows = self.steps[-1]
        return f"{n_rows} people" if self.unit == "people" else f"{n_rows} scans of {self.persons} people"

    @property
    def removed_confounds(self) -> list[str]:
        """The confound terms that were really taken out."""
        if self.settings["deconfound"] == "none":
            return []
        return [term for term in self.settings["confounds"] if term not in self.constant_confounds]


@dataclass(frozen=True, kw_only=True)
class AuditRecord(StageRecord):
    """The record of the audit.

    Attributes
    ----------
    labels : dict
        The names of the focal and the reference group, for each comparison.
    adjusted_for : list of str
        The confounds and the held-out site, for which every test is adjusted. Release 0.1.0 wrote none.
    """

    name = "audit"

    labels: dict[str, tuple[str, str]]
    adjusted_for: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Stages:
    """The records of an analysis. A stage that it does not hold is None."""

    quality: QualityRecord | None = None
    prediction: PredictionRecord | None = None
    audit: AuditRecord | None = None

    @classmethod
    def of(cls, *records: StageRecord) -> Self:
        """Sort some records into their places."""
        by_name: dict[str, Any] = {record.name: record for record in records}
        return cls(by_name.get(QualityRecord.name), by_name.get(PredictionRecord.name), by_name.get(AuditRecord.name))

    @property
    def records(self) -> list[StageRecord]:
        """The records that are there, in the order of the stages."""
        return [record for record in (self.quality, self.prediction, self.audit) if record is not None]


_RECORD_TYPES = {kind.name: kind for kind in (QualityRecord, PredictionRecord, AuditRecord)}


def read_stages(path: Path) -> Stages:
    """Read `analysis.json`. An analysis without that file has no stages."""
    if not path.exists():
        return Stages()
    content = read_json(path)
    try:
        if content["format"] != FORMAT:
            raise InputError(f"{path.parent} was written by a newer fairconn. Upgrade, or use another --analysis.")
        return Stages.of(*(_RECORD_TYPES[name](**record) for name, record in content["stages"].items()))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not the record of an analysis ({error}). Restore it, or use another --analysis."
        ) from None


def write_stages(path: Path, stages: Stages) -> None:
    """Write `analysis.json`."""
    write_json(path, {"format": FORMAT, "stages": {record.name: asdict(record) for record in stages.records}})
