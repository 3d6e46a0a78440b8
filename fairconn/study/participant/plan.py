"""What will be done for a participant, worked out and checked before any image is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairconn import __version__, atlases
from fairconn.errors import InputError, MissingInputError, NothingSelectedError, UsageError, listed
from fairconn.io.entities import build_name
from fairconn.io.files import content_digest, digest, fingerprint
from fairconn.io.images import sidecars_of
from fairconn.io.layouts import Filters, find_scans, passes
from fairconn.io.layouts.base import Scan, existing
from fairconn.settings.participant import Dense
from fairconn.settings.recipe import Recipe
from fairconn.study.participant.choice import Choice, choose, layer_image
from fairconn.study.participant.extraction import TISSUES

_SCAN_KEYS = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run", "part")


@dataclass(frozen=True)
class Run:
    """One reading of one image, with the atlases and the recipes that it serves."""

    scan: Scan
    choice: Choice
    atlases: list[str] = field(default_factory=list)
    recipes: list[Recipe] = field(default_factory=list)

    @property
    def entities(self) -> dict[str, str]:
        return {**self.scan.entities, **self.choice.image.entities}

    @property
    def sidecars(self) -> list[Path]:
        """The image's own first. Any image of the scan can tell its repetition time."""
        return [found for image in (self.choice.image, *self.scan.images) for found in sidecars_of(image.files[0])]

    @property
    def cleaning(self) -> str:
        return " ".join(filter(None, [self.choice.image.variant, self.choice.image.registration]))

    def atlas_files(self, atlas: str) -> list[Path]:
        images = [(name, layer_image(name, i, self.choice)) for i, name in enumerate(atlases.layer_names(atlas))]
        return [path for name, image in images if image for path in atlases.layer_files(name, image.space, image.aseg)]

    def inputs(self) -> list[Path]:
        files = [*self.choice.image.inputs, *(self.choice.volume.inputs if self.choice.volume else [])]
        files += [
            *self.scan.confounds,
            *existing(*(path.with_suffix(".json") for path in self.scan.confounds)),
        ]
        return [*files, *self.sidecars, *(path for atlas in self.atlases for path in self.atlas_files(atlas))]


@dataclass(frozen=True)
class Plan:
    """`key` changes with any setting, input or version. `skipped` lists scans that have no usable image."""

    participant: str
    input_dir: Path
    output_dir: Path
    runs: list[Run]
    dense: Dense
    filters: Filters
    skipped: list[str]
    key: str

    @property
    def folder(self) -> Path:
        return self.output_dir / f"sub-{self.participant}"

    def settings(self, recipe: Recipe) -> dict[str, object]:
        """What must be equal for results of this recipe to stand together in one OUTPUT."""
        among_runs = {key: labels for key, labels in self.filters.items() if key in ("run", "dir")}
        return {"version": __version__, **recipe.record(), "run_filters": among_runs}

    def claims(self) -> dict[str, dict[str, object]]:
        """The settings behind each name in OUTPUT."""
        claims: dict[str, dict[str, object]] = {}
        for run in self.runs:
            for recipe in run.recipes:
                settings = self.settings(recipe) | {"hcp_variant": run.choice.image.variant}
                claims[f"strategy-{recipe.label}" if recipe.label else "strategy"] = settings
                if run.choice.image.registration:
                    claims[f"surface{recipe.label}"] = {"hcp_registration": run.choice.image.registration}
            for atlas in run.atlases:
                content = content_digest(run.atlas_files(atlas)) if atlases.is_file(atlas) else "built in"
                claims[f"atlas-{atlases.atlas_label(atlas)}"] = {"content": content}
        return claims


def plan_participant(
    participant: str,
    input_dir: Path,
    output_dir: Path,
    recipes: Sequence[Recipe],
    dense: Dense,
    filters: Filters,
) -> Plan:
    found = find_scans(input_dir, participant)
    if not found:
        raise MissingInputError(
            f"{input_dir} holds no preprocessed BOLD series of {participant!r}. Check the label and INPUT."
        )
    scans = [scan for scan in found if "task" not in scan.entities or passes(scan.entities, filters, _SCAN_KEYS)]
    if not scans:
        raise NothingSelectedError(
            f"The selection matches none of {listed(build_name(s.entities, 'bold', '') for s in found)}."
        )
    if not any(scan.images for scan in scans):
        raise InputError(scans[0].problem)
    runs: dict[tuple[Path, ...], Run] = {}
    for scan in (scan for scan in scans if scan.images):
        _add_runs(runs, scan, recipes, filters)
    _check_names(list(runs.values()))
    skipped = [scan.problem for scan in scans if not scan.images]
    key = digest(
        [
            __version__,
            dense,
            filters,
            [(run.recipes, run.atlases, fingerprint(run.inputs())) for run in runs.values()],
        ]
    )
    return Plan(participant, input_dir, output_dir, list(runs.values()), dense, filters, skipped, key)


def _add_runs(runs: dict[tuple[Path, ...], Run], scan: Scan, recipes: Sequence[Recipe], filters: Filters) -> None:
    tabled = any("desc-confounds" in path.name for path in scan.confounds)
    wants_tissue = not tabled and any(tissue in recipe.signals for recipe in recipes for tissue in TISSUES)
    for recipe in recipes:
        for atlas in recipe.parcels.atlases:
            choice = choose(scan, atlas, recipe.images, filters, wants_tissue)
            run = runs.setdefault(choice.image.files, Run(scan, choice))
            if choice.volume and run.choice.volume not in (None, choice.volume):
                raise UsageError(
                    f"The atlases need different volumes of {choice.image.files[0].name}. Run them in turn."
                )
            if choice.volume:
                run = runs[choice.image.files] = Run(scan, choice, run.atlases, run.recipes)
            run.atlases.extend([atlas] if atlas not in run.atlases else [])
            run.recipes.extend([recipe] if recipe not in run.recipes else [])


def _check_names(runs: Sequence[Run]) -> None:
    taken: dict[str, Path] = {}
    cleanings: dict[tuple[str, str], Run] = {}
    for run in runs:
        for recipe in run.recipes:
            other = cleanings.setdefault((recipe.name, run.choice.image.format), run)
            if other.cleaning != run.cleaning:
                raise InputError(
                    f"{other.choice.image.files[0]} and {run.choice.image.files[0].name} were processed differently "
                    "and are never mixed. Choose with --hcp-variant and --hcp-registration."
                )
        labels: Mapping[str, str] = {atlases.atlas_label(atlas): atlas for atlas in run.atlases}
        if len(labels) < len(run.atlases):
            raise UsageError(f"Two of {listed(run.atlases)} would have one name in the outputs. Rename a file.")
        # run-01 and run-1 are one run to every BIDS tool.
        entities = run.entities | {"run": run.entities.get("run", "").lstrip("0")}
        for recipe in run.recipes:
            name, path = build_name(entities, recipe.label, ""), run.choice.image.files[0]
            if taken.setdefault(name, path) != path:
                raise InputError(f"{taken[name]} and {path.name} are named as one run. Remove or rename one.")
