"""What will be done for a participant, worked out and checked before any image is read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fairconn import __version__, atlases
from fairconn.errors import InputError, MissingInputError, NothingSelectedError, UsageError, listed
from fairconn.io.entities import build_name
from fairconn.io.files import checksum, content_digest, digest
from fairconn.io.images import sidecars_of
from fairconn.io.layouts import Filters, find_scans, passes
from fairconn.io.layouts.base import Scan, existing
from fairconn.io.provenance import RUNS_PART, Origin, image_stamp
from fairconn.settings.recipe import ParticipantSettings, Recipe
from fairconn.settings.strategies import TISSUES
from fairconn.study.participant.choice import Choice, choose, layer_image
from fairconn.study.participant.names import (
    Names,
    averaged_entities,
    dense_description,
    matrix_part,
    mean_names,
    series_part,
)

Claims = dict[str, dict[str, Any]]
"""What each name in OUTPUT stands for: a strategy's settings, a surface's registration or an atlas's content."""

_SCAN_ENTITIES = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run", "part")


@dataclass(frozen=True)
class Run:
    """One reading of one image, with the atlases and the recipes that it serves."""

    scan: Scan
    choice: Choice
    atlases: tuple[str, ...] = ()
    recipes: tuple[Recipe, ...] = ()

    @property
    def entities(self) -> dict[str, str]:
        """The entities of the scan and of its chosen image."""
        return {**self.scan.entities, **self.choice.image.entities}

    @property
    def atlas_labels(self) -> list[str]:
        """The atlases' labels in file names."""
        return [atlases.atlas_label(atlas) for atlas in self.atlases]

    @property
    def signals(self) -> list[str]:
        """The confounds columns that any of its recipes needs."""
        return sorted({signal for recipe in self.recipes for signal in recipe.signals})

    @property
    def sidecars(self) -> list[Path]:
        """The image's own first. Any image of the scan can tell its repetition time."""
        return [path for image in (self.choice.image, *self.scan.images) for path in sidecars_of(image.files[0])]

    @property
    def cleaning(self) -> str:
        """How HCP data were cleaned and aligned; empty for other data."""
        return f"{self.choice.image.variant} {self.choice.image.registration}".strip()

    def atlas_files(self, atlas: str) -> list[Path]:
        """List the files behind an atlas, in this run's space."""
        files = []
        for position, layer in enumerate(atlases.layer_names(atlas)):
            image = layer_image(layer, position, self.choice)
            if image:
                files += atlases.layer_files(layer, image.space, image.aseg)
        return files


@dataclass(frozen=True)
class Mean:
    """One mean connectome of one recipe, with the runs that it averages. Each has a manifest.

    Attributes
    ----------
    settings : dict
        What must be equal for the results of this recipe to stand together in one OUTPUT.
    origin : Origin
        What all its files will be made from.
    parts : dict of Origin
        What each part will be made from besides, by the part's name.
    """

    names: Names
    recipe: Recipe
    runs: list[Run]
    settings: dict[str, Any]
    origin: Origin
    parts: dict[str, Origin]

    @property
    def name(self) -> str:
        """The name of its manifest, which is that of its QC table."""
        return _manifest_name(self.names)


@dataclass(frozen=True)
class Plan:
    """The work for one participant. A plan without runs only says whose results are concerned.

    Attributes
    ----------
    participant : str
        The label, without ``sub-``.
    filters : Filters
        The labels that each entity of a selected run may have.
    skipped : list of str
        Why each selected scan that has no usable image is passed over.
    """

    participant: str
    input_dir: Path
    output_dir: Path
    settings: ParticipantSettings
    filters: Filters
    runs: list[Run] = field(default_factory=list)
    means: list[Mean] = field(default_factory=list)
    claims: Claims = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        """The participant's folder in OUTPUT."""
        return self.output_dir / f"sub-{self.participant}"

    @property
    def excludes_faulty_runs(self) -> bool:
        """Whether a run whose data cannot be used is excluded. An only run's fault is the participant's error."""
        return len(self.runs) > 1

    def without_work(self) -> Plan:
        """Give the plan for the same participant and selection that makes nothing."""
        return Plan(self.participant, self.input_dir, self.output_dir, self.settings, self.filters)

    def mean_of(self, run: Run, recipe: Recipe) -> Mean:
        """Find the mean that a run is a part of."""
        name = _manifest_name(mean_names(run.entities, recipe))
        return next(mean for mean in self.means if mean.name == name)


class ContentReader:
    """Hashes each small input once in one planning, though many runs and people share it."""

    def __init__(self) -> None:
        self._checksums: dict[Path, str] = {}
        self._atlases: dict[tuple[Path, ...], str] = {}

    def of_file(self, path: Path) -> str:
        """Hash one file."""
        if path not in self._checksums:
            self._checksums[path] = checksum(path)
        return self._checksums[path]

    def of_atlas(self, files: Sequence[Path]) -> str:
        """Hash an atlas's files together."""
        key = tuple(files)
        if key not in self._atlases:
            self._atlases[key] = content_digest(files)
        return self._atlases[key]


def plan_participant(plan: Plan, contents: ContentReader) -> Plan:
    """Fill an empty plan with the participant's selected runs, and with what their results will be made from.

    Raises
    ------
    NothingSelectedError
        If the participant has scans, but the selection matches none.
    InputError
        If the participant's data cannot be used.
    """
    scans = _select_scans(plan)
    runs = [run for scan in scans if scan.images for run in _plan_runs(scan, plan.settings.recipes, plan.filters)]
    _check_cleaning(runs)
    _check_names(runs)

    claims: Claims = {}
    runs_by_mean: dict[tuple[Recipe, str], list[Run]] = defaultdict(list)
    for run in runs:
        claims |= _atlas_claims(run, contents)
        for recipe in run.recipes:
            claims |= _recipe_claims(run, recipe, plan.filters)
            runs_by_mean[recipe, _manifest_name(mean_names(run.entities, recipe))].append(run)

    means = [_plan_mean(plan, recipe, averaged, contents) for (recipe, _), averaged in runs_by_mean.items()]
    skipped = [scan.problem for scan in scans if not scan.images]
    return replace(plan, runs=runs, means=means, claims=claims, skipped=skipped)


def has_images(input_dir: Path, participant: str) -> bool:
    """Whether INPUT still holds any BOLD image of a participant."""
    try:
        scans = find_scans(input_dir, participant)
    except OSError:
        return False
    return any(image.files[0].exists() for scan in scans for image in scan.images)


def _manifest_name(names: Names) -> str:
    return Names({**names.entities, "den": ""}).stem


def _select_scans(plan: Plan) -> list[Scan]:
    scans = find_scans(plan.input_dir, plan.participant)
    if not scans:
        raise MissingInputError(
            f"{plan.input_dir} holds no preprocessed BOLD series of {plan.participant!r}. Check the label and INPUT."
        )
    # A scan without a task stands for a problem with the whole participant.
    selected = [
        scan for scan in scans if "task" not in scan.entities or passes(scan.entities, plan.filters, _SCAN_ENTITIES)
    ]
    if not selected:
        names = listed(build_name(scan.entities, "bold", "") for scan in scans)
        raise NothingSelectedError(f"The selection matches none of {names}.")
    if not any(scan.images for scan in selected):
        raise InputError(selected[0].problem)
    return selected


def _plan_runs(scan: Scan, recipes: Sequence[Recipe], filters: Filters) -> list[Run]:
    """Plan one reading of each of a scan's images that some atlas and recipe needs."""
    has_confounds_table = any("desc-confounds" in path.name for path in scan.confounds)
    regresses_tissue = any(tissue in recipe.signals for recipe in recipes for tissue in TISSUES)
    wants_tissue = regresses_tissue and not has_confounds_table

    runs: dict[tuple[Path, ...], Run] = {}
    for recipe in recipes:
        for atlas in recipe.parcels.atlases:
            choice = choose(scan, atlas, recipe.images, filters, wants_tissue)
            run = runs.get(choice.image.files, Run(scan, choice))
            if choice.volume:
                if run.choice.volume not in (None, choice.volume):
                    raise UsageError(
                        f"The atlases need different volumes of {choice.image.files[0].name}. Run them in turn."
                    )
                run = replace(run, choice=choice)
            if atlas not in run.atlases:
                run = replace(run, atlases=(*run.atlases, atlas))
            if recipe not in run.recipes:
                run = replace(run, recipes=(*run.recipes, recipe))
            runs[choice.image.files] = run
    return list(runs.values())


def _check_cleaning(runs: Sequence[Run]) -> None:
    """Refuse HCP runs of one recipe and format that were cleaned or aligned differently."""
    first_runs: dict[tuple[str, str], Run] = {}
    for run in runs:
        for recipe in run.recipes:
            first = first_runs.setdefault((recipe.name, run.choice.image.format), run)
            if first.cleaning != run.cleaning:
                raise InputError(
                    f"{first.choice.image.files[0]} and {run.choice.image.files[0].name} were processed differently "
                    "and are never mixed. Choose with --hcp-variant and --hcp-registration."
                )


def _check_names(runs: Sequence[Run]) -> None:
    """Refuse two atlases or two images whose results would have one name."""
    images_by_name: dict[str, Path] = {}
    for run in runs:
        if len(set(run.atlas_labels)) < len(run.atlases):
            raise UsageError(f"Two of {listed(run.atlases)} would have one name in the outputs. Rename a file.")
        # run-01 and run-1 are one run to every BIDS tool, and the names of tables have no density.
        # Two hashes are one run, preprocessed twice.
        entities = run.entities | {"run": run.entities.get("run", "").lstrip("0"), "den": "", "hash": ""}
        image = run.choice.image.files[0]
        for recipe in run.recipes:
            first = images_by_name.setdefault(build_name(entities, recipe.label, ""), image)
            if first != image:
                raise InputError(f"{first} and {image.name} are named as one run. Remove or rename one.")


def _shared_settings(recipe: Recipe, filters: Filters) -> dict[str, Any]:
    """Give the settings that change a mean without changing its name. Choosing among its runs is one of them."""
    run_filters = {key: list(labels) for key, labels in filters.items() if key in averaged_entities(recipe)}
    return {"version": __version__, **recipe.record(), "run_filters": run_filters}


def _recipe_claims(run: Run, recipe: Recipe, filters: Filters) -> Claims:
    image = run.choice.image
    name = f"strategy-{recipe.label}" if recipe.label else "strategy"
    claims = {name: _shared_settings(recipe, filters) | {"hcp_variant": image.variant}}
    if image.registration:
        claims[f"surface{recipe.label}"] = {"hcp_registration": image.registration}
    return claims


def _atlas_claims(run: Run, contents: ContentReader) -> Claims:
    claims = {}
    for atlas, label in zip(run.atlases, run.atlas_labels, strict=True):
        # A built-in atlas has other files in each space, and `aseg` in each person.
        content = contents.of_atlas(run.atlas_files(atlas)) if atlases.is_file(atlas) else "built in"
        claims[f"atlas-{label}"] = {"content": content}
    return claims


def claim_digests(claims: Claims) -> dict[str, str]:
    """Hash each claim, as manifests record them."""
    return {name: digest(record) for name, record in claims.items()}


def _plan_mean(plan: Plan, recipe: Recipe, runs: list[Run], contents: ContentReader) -> Mean:
    first = runs[0]
    for run in runs:
        if run.atlases != first.atlases:
            raise InputError(
                f"{first.choice.image.files[0]} and {run.choice.image.files[0].name} would be averaged, but other "
                "atlases fit them. Choose one kind of image with --file-format or --space."
            )

    images = [path for run in runs for path in run.choice.image.files]
    small_files = []
    for run in runs:
        small_files += [*run.choice.image.inputs, *run.sidecars, *run.scan.confounds]
        small_files += existing(*(path.with_suffix(".json") for path in run.scan.confounds))
    settings = _shared_settings(recipe, plan.filters)
    origin = replace(
        _origin_in_files(plan, images, small_files, contents),
        settings={recipe.name: settings},
        claims=claim_digests(_recipe_claims(first, recipe, plan.filters)),
    )
    parts = _plan_parts(plan, recipe, runs, contents)
    return Mean(mean_names(first.entities, recipe), recipe, runs, settings, origin, parts)


def _plan_parts(plan: Plan, recipe: Recipe, runs: Sequence[Run], contents: ContentReader) -> dict[str, Origin]:
    """Say what each part of a mean's files is made from, beyond what they all share."""
    # Whether a volume completes the surface data depends on the atlases, so each part records its own.
    volumes = [run.choice.volume for run in runs if run.choice.volume]
    volume_files = [path for volume in volumes for path in volume.files]
    volume_inputs = [path for volume in volumes for path in volume.inputs]
    from_volumes = _origin_in_files(plan, volume_files, volume_inputs, contents)

    first = runs[0]
    atlas_claims = claim_digests(_atlas_claims(first, contents))
    parts: dict[str, Origin] = {}
    for atlas, label in zip(first.atlases, first.atlas_labels, strict=True):
        origin = replace(
            from_volumes,
            settings={"atlas": [contents.of_file(path) for path in first.atlas_files(atlas)]},
            claims={f"atlas-{label}": atlas_claims[f"atlas-{label}"]},
        )
        parts.setdefault(RUNS_PART, origin)  # the QC and the figures describe the first atlas
        parts[series_part(label)] = origin
        for kind in recipe.connectivity.kinds:
            parts[matrix_part(label, kind)] = origin

    dense = plan.settings.dense
    if dense.write_dense:
        parts[dense_description(dense.smoothing)] = replace(from_volumes, settings={"smoothing": dense.smoothing})
    return parts


def _origin_in_files(plan: Plan, images: Sequence[Path], inputs: Sequence[Path], contents: ContentReader) -> Origin:
    """Record the BOLD images by size and time, and the other inputs by content."""

    def from_input(path: Path) -> str:
        return path.relative_to(plan.input_dir).as_posix()

    return Origin(
        images={from_input(path): image_stamp(path) for path in images},
        small_files={from_input(path): contents.of_file(path) for path in inputs if path not in images},
    )
