"""Methods text for the group level, from the record of what ran."""

from collections.abc import Iterator, Mapping
from typing import Any

from fairconn.io.analysis_record import PredictionRecord
from fairconn.models.prediction.fitting import get_solver
from fairconn.models.prediction.selection import selection_rule
from fairconn.reports.group.results import Results
from fairconn.reports.methods import counted, describe_recipe, in_words, references
from fairconn.reports.page import Block, Bullets
from fairconn.settings.group import MATCHING, MODELS, Prediction


def section(results: Results) -> Iterator[Block]:
    recipes = [results.prediction.recipe] if results.prediction else results.quality.recipes.values()
    paragraphs = [describe_recipe(recipe) for recipe in recipes if recipe]
    if results.prediction:
        paragraphs.append(" ".join(_prediction(results.prediction, len(results.table("grid_tests")) > 0)))
    if results.audit:
        paragraphs.append(" ".join(_audit(results.audit.settings, results.table("fairness")["p_swap"].notna().any())))
    yield from paragraphs
    if cited := references(paragraphs):
        yield Bullets(cited)


def _prediction(record: PredictionRecord, has_grid: bool) -> Iterator[str]:
    settings, people = record.settings, record.steps[-1][1]
    if not record.source:
        yield (
            f"Predictions for {people} people were made elsewhere, and audited as given with fairconn "
            f"{settings['version']}."
        )
        return
    atlases = (("Networks_", "Schaefer et al. 2018"), ("-lh", "Tian et al. 2020"))
    cited = "; ".join(paper for mark, paper in atlases if any(mark in name for name in record.regions))
    kind, related = settings["kind"].replace("pearson", "Pearson"), record.families < people
    yield (
        f"With fairconn {settings['version']}, we predicted {counted(len(settings['targets']), 'target')} in {people} "
        f"people from the Fisher-z {kind} correlations among {len(record.regions)} "
        f"regions{f' ({cited})' * bool(cited)}."
    )
    if related:
        yield (
            f"Relatives, one person's sessions and copies of a scan made {record.families} groups, which were "
            "never split."
        )
    if settings["apply_model"]:
        yield "The model and its confound fit were learned on another cohort and applied unchanged."
    else:
        yield from _fitting(settings, record.splits, "family" if settings["families"] else "person")
    if record.draws:
        limits = ["kept those groups whole"] * related + [f"stayed within {in_words(record.blocks)}"] * bool(
            record.blocks
        )
        restricted = f" that {in_words(limits)} (Winkler et al. 2015)" * bool(limits)
        yield (
            f"Accuracy was tested against {record.draws} permutations{restricted}, with FDR over targets "
            "(Benjamini and Hochberg 1995). A target is predictable at q <= 0.05 and r > 0.15 (Li et al. 2022)."
        )
    if settings["regionwise"]:
        tests = f", with {record.region_draws} permutations and the maximum statistic over regions" * bool(
            record.region_draws
        )
        yield (
            f"Each region's edges were also used alone (Wu et al. 2021), by {MODELS[record.regionwise_model]}{tests}."
        )
    if has_grid:
        yield (
            "Pipelines were compared on the same folds by the resampled t-test, with twice the correction of Nadeau "
            "and Bengio 2003."
        )


def _fitting(settings: Mapping[str, Any], n_splits: int, unit: str) -> Iterator[str]:
    design = f"{counted(settings['repeats'], 'repeat')} of {settings['folds']} folds"
    if settings["sites"] or settings["fold_columns"]:
        design = (
            f"{n_splits} splits that hold out whole sites" if settings["sites"] else f"{n_splits} user-defined folds"
        )
    yield f"The model was {MODELS[settings['model']]}, tested in {design}."
    if settings["confounds"] and settings["deconfound"] != "none":
        removed = "targets and edges" if settings["deconfound"] == "both" else "targets"
        yield (
            f"Confounds ({in_words(settings['confounds'])}) were fitted on the training rows and removed from "
            f"{removed}."
        )
    model = get_solver(settings["model"])
    rule = selection_rule(model, Prediction.from_values(settings), regional=False)
    if rule is not None:
        yield f"Each training set kept {rule.description}."
    if settings["svr_c"] and settings["model"] == "svr":
        yield f"C was fixed at {settings['svr_c']:g}."
    elif len(model.grids(Prediction())[0]) > 1:
        unit = "site" if settings["sites"] else unit
        closed = model.has_closed_form and rule is None
        inner = (
            f"in {settings['inner_folds'] or 5} inner folds"
            if settings["inner_folds"] or not closed
            else f"by leaving one {unit} out"
        )
        yield f"The penalty was tuned within each training set, {inner}."
    yield "Missing edges took the cohort's mean. Patterns follow Haufe et al. 2014."


def _audit(settings: Mapping[str, Any], swapped: bool) -> Iterator[str]:
    variables = in_words([*settings["match_on"], "the target"])
    verb = "equated" if settings["matching"] == "none" else "matched"
    yield (
        f"Following Li et al. 2022, groups were {verb} for each target on {variables}, "
        f"{MATCHING[settings['matching']]}."
    )
    if settings["matching"] in ("optimal", "per-fold"):
        yield (
            f"Categories matched exactly; pairs differed by at most {settings['max_cost']:g} SD on average and "
            f"{settings['caliper']:g} SD in the target."
        )
    yield (
        "Each person's loss, averaged over the splits, was regressed on the group, the matching variables, and the "
        "deconfounded target and its square, with CR2 standard errors clustered by family (Bell and McCaffrey 2002) "
        "and FDR over targets (Benjamini and Hochberg 1995)."
    )
    if swapped:
        yield f"The plain gap was also tested by {settings['swaps']} label swaps within pairs, held across the splits."
    if settings["training_population"]:
        shares = in_words([f"{share:.0%}" for share in settings["focal_shares"]])
        yield (
            f"Models were retrained on {settings['training_draws']} equal-sized samples each, with {shares} of the "
            "focal group."
        )
    if settings["mitigation"]:
        yield "Models were retrained with weights that balance the two groups."
