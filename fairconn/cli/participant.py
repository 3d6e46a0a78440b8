"""The participant level of the command."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fairconn import atlases
from fairconn.atlases.export import write_atlas
from fairconn.cli.running import run_with_progress
from fairconn.errors import InputError, MissingInputError, NothingSelectedError, OutputError, UsageError
from fairconn.io import layouts, provenance
from fairconn.io.dataset import atlas_folder, describe_dataset
from fairconn.io.files import digest, sweep_partials
from fairconn.io.images import open_bold
from fairconn.pipelines.participant import init_cohort_wf
from fairconn.reports.participant import write_participant_report
from fairconn.settings.common import Execution, Selection
from fairconn.settings.participant import Dense
from fairconn.settings.recipe import make_recipes
from fairconn.study import resources
from fairconn.study.participant import derivatives
from fairconn.study.participant.extraction import load_layers
from fairconn.study.participant.plan import Plan, plan_participant


class Failure(NamedTuple):
    node: str
    message: str
    exit_code: int


def run(input_dir: Path, output_dir: Path, values: Mapping[str, Any]) -> int:
    execution, selection = Execution.from_values(values), Selection.from_values(values)
    if execution.reports_only:
        return _redraw(output_dir, selection)
    root = layouts.dataset_root(input_dir)
    if output_dir in (input_dir, root):
        raise OutputError(f"OUTPUT is INPUT ({output_dir}), which is never written to. Give a folder of its own.")
    plans, failures = _plan(root, output_dir, selection, values)
    if plans:
        _claim_output(plans, execution)
        sweep_partials(output_dir.glob(".*.partial"))
        sweep_partials(path for plan in plans for path in plan.folder.rglob(".*.partial"))
        waiting = [plan for plan in plans if not provenance.finished_manifest(plan.folder, plan.key)]
        failures += _process(waiting, execution) if waiting else []
        _summarise(plans, len(plans) - len(waiting))
    for message, count in Counter(failure.message for failure in failures).items():
        first = next(failure.node for failure in failures if failure.message == message)
        print(f"fairconn: error: {first}{f' and {count - 1} more' * (count > 1)}: {message}", file=sys.stderr)
    return failures[0].exit_code if failures else 0


def _plan(
    root: Path, output_dir: Path, selection: Selection, values: Mapping[str, Any]
) -> tuple[list[Plan], list[Failure]]:
    recipes, dense = make_recipes(values), Dense.from_values(values)
    filters = layouts.read_filters(selection, recipes[0].images.bids_filter_file)
    for atlas in recipes[0].parcels.atlases:
        atlases.layer_names(atlas)
    plans, failures, unselected = [], [], []
    for participant in layouts.list_participants(root, selection):
        try:
            plans.append(plan_participant(participant, root, output_dir, recipes, dense, filters))
        except UsageError:
            raise
        except NothingSelectedError as error:
            unselected.append(error)
        except InputError as error:
            failures.append(Failure(f"sub-{participant}", error.message, error.exit_code))
        except OSError as error:
            failures.append(Failure(f"sub-{participant}", f"{error.filename}: {error.strerror}. Restore the file.", 66))
    if unselected and not plans:
        raise unselected[0]
    if unselected:
        print(f"{len(unselected)} participants have no run that the selection matches.")
    return plans, failures


def _claim_output(plans: Sequence[Plan], execution: Execution) -> None:
    claims: dict[str, Any] = {}
    for plan in plans:
        for name, record in plan.claims().items():
            if difference := provenance.changes(claims.setdefault(name, record), record):
                raise InputError(
                    f"sub-{plan.participant} was preprocessed differently from the others ({difference}), and the two "
                    "are never mixed. Choose with --hcp-variant, --hcp-registration or --participant-label."
                )
    output_dir, digests = plans[0].output_dir, {name: digest(record) for name, record in claims.items()}
    describe_dataset(plans[0].input_dir, output_dir)
    new = set(provenance.claim(output_dir, claims, execution.overwrite))
    for plan in plans:
        provenance.remove_conflicting(plan.folder, digests)
        for found in plan.runs:
            for atlas in found.atlases:
                label = atlases.atlas_label(atlas)
                if f"atlas-{label}" in new or not any(atlas_folder(output_dir, label).glob("*.tsv")):
                    try:
                        pieces = open_bold(found.choice.image.files).pieces
                        layers = [layer for layer, _ in load_layers(atlas, found.choice)]
                    except InputError:
                        continue  # this run's own node will report it, and another run can give the atlas
                    write_atlas(output_dir, label, layers, pieces)
                    new.discard(f"atlas-{label}")


def _process(plans: Sequence[Plan], execution: Execution) -> list[Failure]:
    means = [
        path
        for plan in plans
        for found in plan.runs
        for recipe in found.recipes
        for path in derivatives.matrix_paths(plan, found, recipe, derivatives.mean_entities(found, recipe))
    ]
    if replaced := {path.name.partition("_")[0] for path in means if path.exists()}:
        print(f"Replacing the results of {len(replaced)} participants, whose inputs, options or files have changed.")
    # If a participant now fails or is excluded, the group level must not find their old mean.
    derivatives.remove(means)
    one_node_each = len(plans) >= 4 * resources.cpus(execution) or execution.use_plugin is not None
    failures = run_with_progress(init_cohort_wf(plans, one_node_each), execution, "Participants")
    return [
        Failure("sub-" + node.split("_")[1], failure.message, failure.exit_code) for node, failure in failures.items()
    ]


def _summarise(plans: Sequence[Plan], reused: int) -> None:
    finished = [(plan, manifest) for plan in plans if (manifest := provenance.finished_manifest(plan.folder, plan.key))]
    for plan, _ in finished:
        if not plan.folder.with_name(f"{plan.folder.name}.html").exists():
            write_participant_report(plan.folder)
    runs = [found for _, manifest in finished for found in manifest["runs"]]
    means = [mean for _, manifest in finished for mean in manifest["means"]]
    print(
        f"{len(finished)} of {len(plans)} participants done{f' ({reused} already were)' * bool(reused)}: "
        f"{sum(found['included'] for found in runs)} of {len(runs)} runs kept, "
        f"{sum(mean['included'] for mean in means)} of {len(means)} mean connectomes made."
    )
    lines = [f"Excluded {found['name']}: {found['reason']}" for found in (*runs, *means) if not found["included"]]
    notes = [note for found in runs for note in found["notes"]] + [
        f"Skipped: {text}" for plan in plans for text in plan.skipped
    ]
    lines += [f"{note} ({count} runs)" if count > 1 else note for note, count in Counter(notes).items()]
    for line in lines[:20] + [f"And {len(lines) - 20} more, in the reports."] * (len(lines) > 20):
        print(f"  {line}")
    if finished:
        print(f"Reports: {plans[0].output_dir / 'sub-*.html'}")


def _redraw(output_dir: Path, selection: Selection) -> int:
    labels = [label.removeprefix("sub-") for label in selection.participant_label]
    folders = [output_dir / f"sub-{label}" for label in labels] or sorted(output_dir.glob("sub-*/"))
    drawn = [write_participant_report(folder) for folder in folders if provenance.read_manifests(folder)]
    if not drawn:
        raise MissingInputError(f"{output_dir} holds no results to draw. Run without --reports-only first.")
    print(f"Redrew {len(drawn)} reports in {output_dir}.")
    return 0
