"""Methods text for the group level, from the record of what ran."""

from collections.abc import Iterator, Mapping
from typing import Any

from fairconn.io.analysis_record import AuditRecord, PredictionRecord
from fairconn.models.inference import ALPHA
from fairconn.models.prediction.accuracy import LEAST_PREDICTABLE_R
from fairconn.models.prediction.fitting import get_solver
from fairconn.models.prediction.fold import REFITTED_INNER_FOLDS
from fairconn.models.prediction.selection import selection_rule
from fairconn.reports.group.results import Results
from fairconn.reports.methods import describe_recipe, references
from fairconn.reports.page import Block, Bullets
from fairconn.reports.wording import counted, in_words
from fairconn.settings.group import MATCHING, MODELS, Prediction

# An atlas is cited where a region's name has its mark.
_ATLAS_CITATIONS = {"Networks_": "Schaefer et al. 2018", "-lh": "Tian et al. 2020"}


def methods_section(results: Results) -> Iterator[Block]:
    """Write a paragraph each on the connectomes, the prediction and the audit, and list the papers that they cite."""
    paragraphs = [describe_recipe(recipe) for recipe in _recipes(results)]
    if results.prediction:
        has_grid = not results.table("grid_tests").empty
        paragraphs.append(" ".join(_prediction(results.prediction, has_grid)))
    if results.audit:
        has_swaps = results.table("fairness")["p_swap"].notna().any()
        paragraphs.append(" ".join(_audit(results.audit, has_swaps)))
    yield from paragraphs
    cited = references(paragraphs)
    if cited:
        yield Bullets(cited)


def _recipes(results: Results) -> list[dict[str, Any]]:
    """List the recipes behind the connectomes. Those of other tools have none."""
    if results.prediction:
        return [results.prediction.recipe] if results.prediction.recipe else []
    if results.quality:
        return [recipe for recipe in results.quality.recipes.values() if recipe]
    return []


def _prediction(record: PredictionRecord, has_grid: bool) -> Iterator[str]:
    settings = record.settings
    _, n_people = record.steps[-1]
    if not record.source:
        yield (
            f"Predictions for {record.sample_size} were made elsewhere, and audited as given with fairconn "
            f"{settings['version']}."
        )
        return

    targets = counted(len(settings["targets"]), "target")
    yield f"With fairconn {settings['version']}, we predicted {targets} in {record.sample_size} from {_edges(record)}."
    has_relatives = record.families < n_people
    if has_relatives:
        related = ["Relatives", "one person's sessions", "copies of a scan"]
        if record.lookalikes:
            related.append("scans that looked like one person's")
        yield f"{in_words(related)} made {record.families} groups, none of which was both trained on and tested."
    if settings["apply_model"]:
        yield "The model and its confound fit were learned on another cohort and applied unchanged."
        if record.removed_confounds:
            confounds = in_words(record.removed_confounds)
            yield f"The tested correlation was taken after the confounds ({confounds}) were fitted again here."
    else:
        yield from _fitting(record)
    if record.splines:
        splines = in_words([f"{name} ({n_knots} knots)" for name, n_knots in record.splines.items()])
        yield f"Natural cubic splines stood for {splines}."
    if record.draws:
        yield from _permutations(record, has_relatives)
    if record.regionwise_model:
        method = MODELS[record.regionwise_model]
        if record.region_draws:
            method += f", with {record.region_draws} permutations and the maximum statistic over regions"
        yield f"Each region's edges were also used alone (Wu et al. 2021), by {method}."
    if has_grid:
        yield (
            "Pipelines were compared on the same folds by the resampled t-test, with twice the correction of Nadeau "
            "and Bengio 2003."
        )


def _edges(record: PredictionRecord) -> str:
    kind = record.settings["kind"].replace("pearson", "Pearson")
    text = f"the Fisher-z {kind} correlations among {len(record.regions)} regions"
    citations = []
    for mark, citation in _ATLAS_CITATIONS.items():
        if any(mark in region for region in record.regions):
            citations.append(citation)
    if citations:
        text += f" ({'; '.join(citations)})"
    return text


def _fitting(record: PredictionRecord) -> Iterator[str]:
    settings = record.settings
    if settings["sites"]:
        design = f"{record.splits} splits that hold out whole sites"
    elif settings["fold_columns"]:
        design = f"{record.splits} user-defined folds"
    else:
        design = f"{counted(settings['repeats'], 'repeat')} of {settings['folds']} folds"
    yield f"The model was {MODELS[settings['model']]}, tested in {design}."

    if record.removed_confounds:
        confounds = in_words(record.removed_confounds)
        deconfounded = "targets and edges" if settings["deconfound"] == "both" else "targets"
        yield f"Confounds ({confounds}) were fitted on the training rows and removed from {deconfounded}."

    solver = get_solver(settings["model"])
    rule = selection_rule(solver, Prediction.from_values(settings), regional=False)
    if rule is not None:
        yield f"Each training set kept {rule.description}."

    has_penalty = len(solver.grids(Prediction())[0]) > 1
    if settings["model"] == "svr" and settings["svr_c"]:
        yield f"C was fixed at {settings['svr_c']:g}."
    elif has_penalty:
        inner_folds = _inner_folds(settings, closed_form=solver.has_closed_form and rule is None)
        yield f"The penalty was tuned within each training set, {inner_folds}."
    if _pools_folds(record):
        yield (
            "Accuracy was pooled over the test folds, and its interval was widened by the square root of 2, since "
            "people also train each other's predictions."
        )
    yield "Missing edges took the cohort's mean. Patterns follow Haufe et al. 2014."


def _pools_folds(record: PredictionRecord) -> bool:
    """Release 0.1.0 gave means over the folds, without intervals. It had no splines either."""
    return "confound_shape" in record.settings


def _inner_folds(settings: Mapping[str, Any], closed_form: bool) -> str:
    if settings["inner_folds"]:
        return f"in {settings['inner_folds']} inner folds"
    if not closed_form:
        return f"in {REFITTED_INNER_FOLDS} inner folds"
    if settings["sites"]:
        return "by leaving one site out"
    if settings["families"]:
        return "by leaving one family out"
    return "by leaving one person out"


def _permutations(record: PredictionRecord, has_relatives: bool) -> Iterator[str]:
    restrictions = []
    if has_relatives:
        restrictions.append("kept those groups whole")
    if record.blocks:
        restrictions.append(f"stayed within {in_words(record.blocks)}")
    permutations = f"{record.draws} permutations"
    if restrictions:
        permutations += f" that {in_words(restrictions)} (Winkler et al. 2015)"
    statistic = "The folds' mean r, weighted by their size," if record.splits and _pools_folds(record) else "Accuracy"
    yield f"{statistic} was tested against {permutations}, with FDR over targets (Benjamini and Hochberg 1995)."
    smallest_q = len(record.settings["targets"]) / (1 + (record.draws or 0))
    if record.settings["permutations"] is None and smallest_q > ALPHA and _pools_folds(record):
        yield "A target that no permutation reached was given more, where the FDR needed them."
    which_r = ", pooled or within the folds" if record.splits and _pools_folds(record) else ""
    yield f"A target is predictable at q <= {ALPHA} and r > {LEAST_PREDICTABLE_R}{which_r} (Li et al. 2022)."


def _unmatched_tests(record: AuditRecord) -> Iterator[str]:
    confounds = f" and on {in_words(record.adjusted_for)}" if record.adjusted_for else ""
    yield (
        f"Over everybody in both groups, each person's mean absolute error was regressed on the group{confounds}. For "
        "calibration, the observed value was regressed on the same, and on the prediction and its square."
    )
    if record.settings["gap_permutations"] != 0:
        yield (
            "Both were tested by studentised permutation of the residuals (Freedman and Lane 1983), with equal tails "
            "and with families kept whole."
        )


def _audit(record: AuditRecord, has_swaps: bool) -> Iterator[str]:
    settings = record.settings
    # Release 0.1.0 had the matched tests alone.
    asks_three_questions = "gap_permutations" in settings
    if asks_three_questions:
        yield from _unmatched_tests(record)
    variables = in_words([*settings["match_on"], "the target"])
    verb = "equated" if settings["matching"] == "none" else "matched"
    method = MATCHING[settings["matching"]]
    yield f"Following Li et al. 2022, groups were {verb} for each target on {variables}, {method}."
    if settings["matching"] in ("optimal", "per-fold"):
        yield (
            f"Categories matched exactly; pairs differed by at most {settings['max_cost']:g} SD on average and "
            f"{settings['caliper']:g} SD in the target."
        )
    covariates = "the matching variables, any other confounds" if asks_three_questions else "the matching variables"
    yield (
        f"Each matched person's loss, averaged over the splits, was regressed on the group, {covariates}, and the "
        "deconfounded target and its square, with CR2 standard errors clustered by family (Bell and McCaffrey 2002)."
    )
    tests = "a comparison's metrics and predicted targets together" if asks_three_questions else "targets"
    yield f"The FDR was controlled over {tests} (Benjamini and Hochberg 1995)."
    if has_swaps:
        yield f"The plain gap was also tested by {settings['swaps']} label swaps within pairs, held across the splits."
    if settings["training_population"]:
        shares = in_words([f"{share:.0%}" for share in settings["focal_shares"]])
        yield (
            f"Models were retrained on {settings['training_draws']} equal-sized samples each, with {shares} of the "
            "focal group."
        )
    if settings["mitigation"]:
        yield "Models were retrained with weights that balance the two groups."
