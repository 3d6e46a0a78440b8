"""Which of a participant's results in OUTPUT still hold. This reads, and changes nothing.

A result holds while OUTPUT's claims are those that it was made under, its inputs are as it recorded them, and none of
its files has been altered. A file that was deleted is made again when it is asked for, and outdates no other.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from fairconn.errors import InputError
from fairconn.io import provenance
from fairconn.io.entities import parse_name
from fairconn.io.files import checksum
from fairconn.io.layouts import passes
from fairconn.io.provenance import RUNS_PART, UNKNOWN_STAMP, Manifest, Origin, Part
from fairconn.study.participant import names
from fairconn.study.participant.plan import Mean, Plan, claim_digests

_FOLDERS_OF_RESULTS = ("func", "ses-*/func", "figures")


@dataclass(frozen=True)
class Survey:
    """A participant's results, as they stand. The dicts are keyed by a manifest's name.

    Attributes
    ----------
    manifests : dict of Manifest
        The manifests, as they are on disk.
    holding : dict of dict of Part
        The parts of each manifest that still hold.
    strays : list of str
        Files that bear the names of selected results, and that no manifest accounts for; and damaged manifests.
    """

    plan: Plan
    manifests: dict[str, Manifest]
    holding: dict[str, dict[str, Part]]
    strays: list[str]

    @property
    def has_every_result(self) -> bool:
        """Whether all that the plan would make is there, and holds."""
        return all(self._has_whole(mean) for mean in self.plan.means)

    @property
    def is_tidy(self) -> bool:
        """Whether there is nothing to remove."""
        return not self.strays and self.standing() == self.manifests

    def standing(self) -> dict[str, Manifest]:
        """Give the manifests as they will be once all that is outdated has gone."""
        planned = {mean.name for mean in self.plan.means}
        standing = {}
        for name, manifest in self.manifests.items():
            parts = self.holding[name]
            if RUNS_PART not in parts or not self._is_published(parts[RUNS_PART]):
                continue  # no atlas's mean stands without its QC
            skipped = self.plan.skipped if name in planned else manifest.skipped
            standing[name] = replace(manifest, parts=parts, skipped=skipped)
        return standing

    def _has_whole(self, mean: Mean) -> bool:
        parts = self.holding.get(mean.name, {})
        for name, origin in mean.parts.items():
            if name not in parts or parts[name].origin != origin:
                return False
            if not all((self.plan.folder / file).exists() for file in parts[name].files):
                return False
        return True

    def _is_published(self, runs_part: Part) -> bool:
        """Look for the mean's QC, which is the last file to be published."""
        return all((self.plan.folder / file).exists() for file in runs_part.files if names.is_mean_quality(file))


def survey_results(plan: Plan) -> Survey:
    """Compare a participant's results with their inputs, with OUTPUT's claims and with the plan."""
    manifests = {}
    strays = []
    for path in provenance.list_manifests(plan.folder):
        try:
            manifests[path.stem] = provenance.read_manifest(path)
        except InputError, FileNotFoundError:
            strays.append(path.relative_to(plan.folder).as_posix())

    claims = claim_digests(provenance.read_claims(plan.output_dir)) if manifests else {}
    holding = {name: _parts_that_hold(manifest, plan, claims) for name, manifest in manifests.items()}
    recorded = {file for manifest in manifests.values() for file in manifest.files}
    strays += [file for file in _list_files(plan.folder) if file not in recorded and _is_selected_result(file, plan)]
    return Survey(plan, manifests, holding, strays)


def _inputs_are_unchanged(origin: Origin, input_dir: Path) -> bool:
    try:
        for name, stamp in origin.images.items():
            if provenance.image_stamp(input_dir / name) != stamp:
                return False
        for name, content in origin.small_files.items():
            if checksum(input_dir / name) != content:
                return False
    except OSError:
        return False
    return True


def _parts_that_hold(manifest: Manifest, plan: Plan, claims: Mapping[str, str]) -> dict[str, Part]:
    planned = next((mean for mean in plan.means if mean.name == manifest.name), None)
    # Some labs keep one session at a time in INPUT. What the selection leaves out is not taken to be withdrawn.
    is_archived = not _is_selected(f"{manifest.name}_qc.tsv", plan) and not any(
        (plan.input_dir / name).exists() for name in manifest.origin.images
    )

    def holds(origin: Origin) -> bool:
        if any(claims.get(name, made_under) != made_under for name, made_under in origin.claims.items()):
            return False
        return is_archived or _inputs_are_unchanged(origin, plan.input_dir)

    # The plan has just looked at the inputs, and it also knows of a run or a mask that was added.
    shared_origin_holds = manifest.origin == planned.origin if planned else holds(manifest.origin)
    if not shared_origin_holds:
        return {}
    return {
        name: part for name, part in manifest.parts.items() if holds(part.origin) and _is_unaltered(part, plan.folder)
    }


def _is_unaltered(part: Part, folder: Path) -> bool:
    for name, stamp in part.files.items():
        try:
            if stamp != UNKNOWN_STAMP and provenance.output_stamp(folder / name) != stamp:
                return False
        except FileNotFoundError:
            continue
    return True


def _list_files(folder: Path) -> list[str]:
    files = []
    for pattern in _FOLDERS_OF_RESULTS:
        files += [path.relative_to(folder).as_posix() for path in folder.glob(f"{pattern}/sub-*")]
    return files


def _is_selected(file_name: str, plan: Plan) -> bool:
    """Whether the selection allows every entity that a file's name has."""
    parsed = parse_name(file_name)
    return parsed is not None and passes(parsed.entities, plan.filters, list(parsed.entities))


def _is_selected_result(file: str, plan: Plan) -> bool:
    """Whether a file has a name that this selection and these recipes could give, with some atlas."""
    file_name = file.rpartition("/")[2]
    parsed = parse_name(file_name)
    if parsed is None or parsed.suffix not in names.SUFFIXES or parsed.extension not in names.ENDINGS:
        return False
    description = parsed.entities.get("desc", "")
    is_of_recipes = any(description in names.descriptions(recipe) for recipe in plan.settings.recipes)
    return is_of_recipes and _is_selected(file_name, plan)
