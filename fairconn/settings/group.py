"""Settings of the group level."""

import re
from dataclasses import dataclass
from pathlib import Path

from fairconn.errors import UsageError
from fairconn.settings.declare import Settings, setting
from fairconn.settings.participant import KINDS

# Each name is a key of fairconn.models.prediction.solvers.SOLVERS.
MODELS = {
    "krr": "kernel ridge regression with the correlation kernel",
    "ridge": "linear ridge regression",
    "svr": "linear support vector regression",
    "elastic-net": "the elastic net",
    "mlr": "multiple linear regression",
    "cpm": "connectome-based predictive modelling (Shen et al. 2017)",
}
# Each name is a key of fairconn.models.matching.MATCHERS.
MATCHING = {
    "optimal": "by optimal assignment within a caliper",
    "iterative": "within sites, by iterative assignment and pruning",
    "per-fold": "by optimal assignment inside each test fold, anew in each repeat",
    "propensity": "on the propensity score, within a caliper on the target",
    "coarsened": "by coarsened exact matching",
    "none": "by regression adjustment alone",
}
TRIANGLES = ("upper", "lower")
# In place of the families' column: everybody is unrelated, whatever the tables show.
NO_FAMILIES = "none"


@dataclass(frozen=True)
class Analysis(Settings):
    """The name of a group analysis, and the motion column of its quality control."""

    title = "The analysis"

    analysis: str = setting("main", "The results go to `OUTPUT/group/NAME`.")
    motion_column: str = setting("mean_fd", "Each person's mean head motion, for the cohort's QC.", "COLUMN")

    def check(self) -> None:
        """Refuse a name that cannot be a folder's."""
        if not re.fullmatch(r"\w[\w+.-]{0,80}", self.analysis):
            raise UsageError(f"--analysis names a folder, so use letters, digits, - and _; found {self.analysis!r}.")


@dataclass(frozen=True)
class Sources(Settings):
    """Where the connectomes come from, and how their files are read."""

    title = "Connectomes"

    connectomes: Path | None = setting(
        None,
        "Matrices: a path with `{participant}` in it, an .npz with an array per participant, or an .npy or .mat stack "
        "in the order of the first table's rows.",
        "SOURCE",
    )
    timeseries: Path | None = setting(None, "Time series, as such a path or .npz.", "SOURCE")
    predictions: Path | None = setting(
        None, "Audit this table of out-of-sample predictions instead of fitting a model.", "FILE"
    )
    atlas: str | None = setting(None, "The atlas to use, where the derivatives hold several.")
    strategy: str | None = setting(None, "The denoising to use, where the derivatives hold several.")
    kind: str = setting("pearson", "The kind of connectivity to use.", choices=tuple(KINDS))
    matrix_values: str = setting("r", "Whether the matrices hold r or Fisher z.", choices=("r", "z"))
    triangle: str | None = setting(
        None,
        "Which triangle a vector of edges holds, row by row, where its values do not show it. MATLAB's and UK "
        "Biobank's vectors are `lower`.",
        choices=TRIANGLES,
    )
    timeseries_layout: str | None = setting(
        None,
        "How time series lie, where neither a header nor the cohort shows it.",
        choices=("frames-by-regions", "regions-by-frames"),
    )
    atlas_file: Path | None = setting(None, "The atlas of other tools' connectomes, to draw maps on.", "FILE")

    def check(self) -> None:
        """Refuse more than one source."""
        sources = [self.connectomes, self.timeseries, self.predictions]
        if sources.count(None) < 2:
            raise UsageError("Give only one of --connectomes, --timeseries and --predictions.")


@dataclass(frozen=True)
class Phenotypes(Settings):
    """Where the phenotypes come from, and how their values are read."""

    title = "Phenotypes"

    phenotypes: tuple[Path, ...] = setting(
        (), "CSV, TSV, Excel or Parquet tables. By default, INPUT's participants.tsv and phenotype/.", "FILE"
    )
    id_column: str | None = setting(None, "The column of IDs, if it has none of the usual names.", "COLUMN")
    rename: tuple[str, ...] = setting(
        (), "Give a column another name, such as a saved model's for it. FILE/OLD=NEW does so in one table.", "OLD=NEW"
    )
    missing_codes: tuple[str, ...] = setting(
        (), "Values that mean missing: CODE for every column, or COLUMN=CODE for one.", "CODE"
    )
    valid_values: tuple[str, ...] = setting(
        (),
        "Values that look like such codes or lie far out, but are real, given in the same way. COLUMN=all accepts "
        "every far value.",
        "VALUE",
    )
    categorical: tuple[str, ...] = setting((), "Columns whose numbers are category codes.", "COLUMN")
    continuous: tuple[str, ...] = setting((), "Columns whose whole numbers are quantities.", "COLUMN")
    encoding: str = setting(
        "utf-8", "The encoding of the tables that are text, such as Excel's cp1252 or utf-16.", "NAME"
    )
    decimal: str | None = setting(None, "The decimal mark, where a table leaves it open.", choices=("point", "comma"))

    def check(self) -> None:
        """Refuse a renaming that is not one name for one column, and an unknown encoding."""
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise UsageError(f"--encoding takes a name such as cp1252 or utf-16; found {self.encoding!r}.") from None
        for entry in self.rename:
            if entry.count("=") != 1 or not all(name.strip() for name in entry.split("=")):
                raise UsageError(f"--rename takes OLD=NEW, such as Age=AGE_AT_SCAN; found {entry!r}.")
        if len({name.casefold() for name in self.new_names.values()}) < len(self.rename):
            raise UsageError(f"--rename names a column twice in {' '.join(self.rename)}. Give each name once.")

    @property
    def new_names(self) -> dict[str, str]:
        """The new name of each column that is renamed, by its name in the tables."""
        pairs = [entry.split("=") for entry in self.rename]
        return {old.strip(): new.strip() for old, new in pairs}

    @property
    def named_columns(self) -> list[str]:
        """The columns that these settings say something about, other than those of a table of predictions."""
        with_codes = [entry.rpartition("=")[0] for entry in (*self.missing_codes, *self.valid_values)]
        names = [*with_codes, *self.categorical, *self.continuous]
        return [name for name in names if name not in ("", "observed", "predicted")]


@dataclass(frozen=True)
class Variables(Settings):
    """The roles of the phenotypes' columns: targets, confounds, families and sites."""

    title = "Variables"

    targets: tuple[str, ...] = setting((), "What to predict. Without any, the cohort's QC is reported.", "COLUMN")
    confounds: tuple[str, ...] = setting(
        (),
        "Columns, powers (age^2) and products (sex:age) to regress out; also mean_fd and mean_dvars.",
        "COLUMN",
    )
    unadjusted: tuple[str, ...] = setting(
        (), "A column that is named like a site becomes a confound, unless it is listed here.", "COLUMN"
    )
    families: str | None = setting(
        None,
        "Relatives share this column's value and are never split. By default, a column that is named like a family; "
        "`none` declines that.",
        "COLUMN",
    )
    sites: str | None = setting(None, "Hold out whole sites of this column.", "COLUMN")
    fold_columns: tuple[str, ...] = setting((), "Your own folds: one column of fold labels per repeat.", "COLUMN")
    permutation_blocks: tuple[str, ...] = setting(
        (), "People are exchanged only with those who share these columns, such as zygosity.", "COLUMN"
    )

    def check(self) -> None:
        """Refuse two ways of making the folds."""
        if self.sites and self.fold_columns:
            raise UsageError("--sites and your own fold labels both decide the folds. Give one.")


@dataclass(frozen=True)
class Prediction(Settings):
    """The model, its cross-validation and its permutation test."""

    title = "Prediction"

    model: str = setting("krr", "The model.", choices=tuple(MODELS))
    svr_c: float | None = setting(None, "Fix SVR's C, in the target's own units, instead of tuning it.", "C", low=1e-12)
    l1_ratios: tuple[float, ...] = setting(
        (0.01, 0.1, 1.0), "The elastic net's mixes to tune among.", "RATIO", low=0.001, high=1
    )
    select_top: int | None = setting(None, "Keep this many edges, ranked on training rows. For mlr, 500.", "K", low=1)
    select_share: float | None = setting(None, "Keep this share of the edges.", "SHARE", low=1e-9, high=1)
    select_p: float | None = setting(None, "Keep the edges under this p. For cpm, 0.01.", "P", low=1e-300, high=1)
    deconfound: str = setting(
        "both",
        "Take the confounds out of target and edges, the target alone, or nothing.",
        choices=("both", "target", "none"),
    )
    confound_shape: str = setting(
        "spline", "How a continuous confound may act: along any smooth curve, or a line.", choices=("spline", "linear")
    )
    lookalikes: str = setting(
        "related",
        "Whether scans that look like one person's count as related, and so are never split.",
        choices=("related", "unrelated"),
    )
    folds: int = setting(10, "Folds; under --sites, the sets that the sites are merged into.", "N", low=2)
    repeats: int = setting(10, "Repeats of the folds. --sites has none.", "N", low=1, high=1000)
    held_out: int | None = setting(None, "Under --sites, the sets in each test split. By default, 3 in 10.", "N", low=1)
    inner_folds: int = setting(
        0,
        "Folds for tuning. 0 leaves one family or site out, or makes 5 where a model must be refitted.",
        "N",
    )
    permutations: int | None = setting(
        None,
        "Draws for the predictability tests; 0 skips them. By default 1000 for krr and ridge, and more where the false "
        "discovery rate needs them; and 0 where each draw needs a refit.",
        "N",
        high=100_000,
    )
    seed: int = setting(0, "The seed of folds, permutations and swaps.", "N")

    def check(self) -> None:
        """Refuse two rules of selection, and a single inner fold."""
        rules = [self.select_top, self.select_share, self.select_p]
        if rules.count(None) < 2:
            raise UsageError("Give only one of --select-top, --select-share and --select-p.")
        if self.inner_folds == 1:
            raise UsageError("--inner-folds must be 0, or at least 2; found 1.")

    @property
    def selects_edges(self) -> bool:
        """Whether the user asks for a selection of the edges."""
        return bool(self.select_top or self.select_share or self.select_p)


@dataclass(frozen=True)
class Extras(Settings):
    """Region-wise prediction, and saving or applying a model."""

    title = "Maps and reuse"

    regionwise: bool = setting(False, "Also predict from each region's edges alone.")
    regionwise_model: str | None = setting(
        None,
        "The model for that. By default --model, with ridge for krr.",
        choices=tuple(model for model in MODELS if model != "krr"),
    )
    save_model: bool = setting(False, "Also fit on everybody, and save that as model.npz.")
    apply_model: Path | None = setting(None, "Test a saved model on these people instead of fitting one.", "FILE")

    def check(self) -> None:
        """Refuse extras that contradict each other."""
        if self.regionwise_model and not self.regionwise:
            raise UsageError("--regionwise-model has no effect without --regionwise. Add it.")
        if self.apply_model and (self.regionwise or self.save_model):
            raise UsageError("--apply-model fits nothing, so leave out --regionwise and --save-model.")


@dataclass(frozen=True)
class Audit(Settings):
    """The groups to compare, how they are matched, and the analyses that train again."""

    title = "Fairness"

    compare: tuple[tuple[str, ...], ...] = setting(
        (),
        "Compare two groups; may be repeated. FOCAL may be `each` and REFERENCE `others`. An intersection is written "
        "race:sex 2:F 1:F.",
        ("COLUMN", "FOCAL", "REFERENCE"),
    )
    matching: str = setting("optimal", "How the groups are matched.", choices=tuple(MATCHING))
    match_on: tuple[str, ...] = setting((), "Match on these and the target. By default, the confounds.", "COLUMN")
    max_cost: float = setting(0.35, "The largest mean difference within a pair, in SDs.", "SD", low=1e-3)
    caliper: float = setting(0.25, "The largest difference in the target within a pair, in SDs.", "SD", low=1e-3)
    swaps: int = setting(1000, "Label swaps for `p_swap`; 0 skips them.", "N", high=100_000)
    gap_permutations: int | None = setting(
        None,
        "Draws for the tests of error and calibration; 0 skips them. By default 2000, and more where the false "
        "discovery rate needs them.",
        "N",
        high=100_000,
    )
    training_population: bool = setting(
        False, "Also train on equal-sized samples with more or less of the focal group."
    )
    focal_shares: tuple[float, ...] = setting(
        (0.0, 0.25, 0.5, 0.75, 1.0), "The focal shares of those samples.", "SHARE", high=1
    )
    training_draws: int = setting(3, "Samples drawn for each share.", "N", low=1, high=100)
    patterns: bool = setting(False, "Also compare the learned pattern with each group's own association.")
    mitigation: bool = setting(False, "Also train with weights that balance the groups.")

    def check(self) -> None:
        """Refuse training again without groups."""
        if self.retrains and not self.compare:
            raise UsageError("--training-population, --patterns and --mitigation need groups. Add --compare.")

    @property
    def retrains(self) -> bool:
        """Whether any of the analyses trains models again."""
        return self.training_population or self.patterns or self.mitigation


GROUPS = (Analysis, Sources, Phenotypes, Variables, Prediction, Extras, Audit)
