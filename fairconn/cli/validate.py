"""`fairconn-validate`: measure every test's error rate by simulation.

The numerical libraries are imported lazily, so that `--help` answers at once.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

lazy import pandas as pd

from fairconn.cli.main import run_command
from fairconn.cli.parser import Parser
from fairconn.settings.common import Execution, Selection
from fairconn.settings.effects import Idle, refuse_idle
from fairconn.settings.group import Phenotypes, Sources, Variables
lazy from fairconn.cli.running import progress_bar
lazy from fairconn.io.files import write_table
lazy from fairconn.simulation import gap_nulls, hard_cases, outcomes, prediction_nulls, scenarios
lazy from fairconn.simulation.abide_nulls import ABIDE_TARGETS, abide_draws, abide_settings
lazy from fairconn.simulation.audit_nulls import ANY_FINDING
lazy from fairconn.simulation.gap_nulls import PUBLISHED_TEST, Truth, gap_draws
lazy from fairconn.simulation.outcomes import Measure
lazy from fairconn.simulation.prediction_nulls import CHECKS, prediction_draws
lazy from fairconn.study import resources
lazy from fairconn.study.group.population import read_population
lazy from fairconn.study.workers import spread_over

# A cell of the tables fails when it passes one of these limits, if it has enough draws to tell.
MOST_FALSE_ALARMS = 0.075
LEAST_COVERAGE = 0.92
LEAST_POWER = 0.9
ENOUGH_DRAWS = 600

PARTS = ("complications", "prediction", "fairness")
# The group level's settings that say nothing about a cohort's connectomes, sites and families.
_NOT_FOR_A_COHORT = ("predictions", "atlas_file", "targets", "fold_columns", "permutation_blocks")

# A job simulates one seed, and gives a table with this many draws for each of its cells.
type Job = Callable[[], pd.DataFrame]
_DRAWS_PER_SEED = 10


def main(argv: list[str] | None = None) -> int:
    """Run the command. The exit status is 1 if any test misses its error rate."""
    return run_command(lambda: _validate(argv))


def _parser() -> Parser:
    parser = Parser(
        "fairconn-validate",
        "Measure false alarms, coverage and power, with the models refitted in every draw.",
        "fairconn-validate FOLDER [--cohort INPUT] [options]",
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="Where each part's table goes.")
    parser.add_argument("--draws", type=int, default=1000, help="Null draws in each cell. Default: %(default)s.")
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=PARTS,
        default=None,
        metavar="PART",
        help=f"Any of {', '.join(PARTS)}. By default all, or with --cohort the complications alone.",
    )
    parser.add_argument(
        "--abide",
        type=Path,
        default=None,
        metavar="DIR",
        help="Also use ABIDE, from this folder's timeseries_cc200.npz and participants.csv.",
    )
    parser.add_argument(
        "--cohort",
        type=Path,
        default=None,
        metavar="INPUT",
        help="Run the complications on your own connectomes, sites and families. The flags below say how to read them.",
    )
    parser.add_argument("--nprocs", type=int, default=None, metavar="N", help="CPUs to use.")
    for settings in (Selection, Sources, Phenotypes, Variables):
        parser.add_settings(settings, f"Your cohort: {settings.title.lower()}", without=_NOT_FOR_A_COHORT)
    return parser


def _validate(argv: list[str] | None) -> int:
    values = _parser().values(argv)
    folder = values.pop("folder")
    abide = values.pop("abide")
    cohort = values.pop("cohort")
    parts = values.pop("parts") or (["complications"] if cohort else PARTS)
    n_seeds = max(1, values.pop("draws") // _DRAWS_PER_SEED)
    execution = Execution(nprocs=values.pop("nprocs"))
    # What is left of the values says how to read the user's cohort.
    if values and not cohort:
        refuse_idle([Idle(name, "without --cohort") for name in values])
    if cohort and "complications" not in parts:
        refuse_idle([Idle("cohort", "without the part complications")])

    cpus = resources.cpus(execution)
    n_failed = 0
    if "complications" in parts:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:
            populations = _save_populations(cohort, values, abide, Path(scratch), cpus)
            draws = _run_jobs("complications", _complication_jobs(n_seeds, populations), cpus)
        rates = outcomes.summarise(draws)
        n_failed += _report(folder / "complications.tsv", rates, _fails_with_complications(rates))
    if "prediction" in parts:
        rates = prediction_nulls.summarise(_run_jobs("prediction", _prediction_jobs(n_seeds), cpus))
        n_failed += _report(folder / "prediction.tsv", rates, _fails(rates))
    if "fairness" in parts:
        rates = gap_nulls.summarise(_run_jobs("fairness", _fairness_jobs(n_seeds, abide), cpus))
        n_failed += _report(folder / "fairness.tsv", rates, _fails(rates))
    return 1 if n_failed > 0 else 0


def _save_populations(
    cohort: Path | None, values: dict[str, Any], abide: Path | None, scratch: Path, cpus: int
) -> dict[str, Path | None]:
    """Read the real connectomes once, and give each population's file by its name. The simulated one needs none."""
    populations: dict[str, Path | None] = {}
    if cohort is None:
        populations["simulated"] = None
    else:
        populations["your cohort"] = read_population(cohort, values, scratch, cpus).save(scratch / "cohort.npz")
    if abide is not None:
        populations["ABIDE"] = read_population(abide, abide_settings(abide), scratch, cpus).save(scratch / "abide.npz")
    return populations


def _complication_jobs(n_seeds: int, populations: dict[str, Path | None]) -> list[Job]:
    jobs: list[Job] = []
    for name, path in populations.items():
        for scenario in hard_cases.SCENARIOS:
            jobs += [partial(hard_cases.scenario_draws, name, path, scenario, seed) for seed in range(n_seeds)]
    return jobs


def _prediction_jobs(n_seeds: int) -> list[Job]:
    jobs: list[Job] = []
    for check in CHECKS:
        jobs += [partial(prediction_draws, check, seed) for seed in range(n_seeds)]
    return jobs


def _fairness_jobs(n_seeds: int, abide: Path | None) -> list[Job]:
    # Power and coverage are measured on a share of the seeds.
    seed_shares = {Truth.NO_GAP: 1, Truth.NEW_PEOPLE: 0.15, Truth.SAME_PEOPLE: 0.6}
    jobs: list[Job] = []
    for scenario in scenarios.SCENARIOS:
        for truth, share in seed_shares.items():
            if scenario.signal == 0 and truth is not Truth.NO_GAP:
                continue  # without a signal, no gap can be planted
            jobs += [partial(gap_draws, scenario, seed, truth) for seed in range(math.ceil(share * n_seeds))]
    if abide is not None:
        for target in ABIDE_TARGETS:
            jobs += [partial(abide_draws, abide, target, seed) for seed in range(n_seeds)]
    return jobs


def _run_jobs(name: str, jobs: Sequence[Job], cpus: int) -> pd.DataFrame:
    """Run the jobs under a progress bar, and join their draws."""
    tables: list[pd.DataFrame] = []
    with progress_bar(name, len(jobs)) as advance:
        for draws in spread_over(cpus, operator.call, jobs):
            tables.append(draws)
            advance()
    return pd.concat(tables)


def _fails(rates: pd.DataFrame) -> pd.Series:
    """Mark the cells of prediction.tsv or fairness.tsv that miss a limit."""
    fails = (rates["draws"] >= ENOUGH_DRAWS) & (rates["false_alarms"] > MOST_FALSE_ALARMS)
    if "coverage" in rates:
        fails |= (rates["coverage_draws"] >= ENOUGH_DRAWS) & (rates["coverage"] < LEAST_COVERAGE)
    # The published test is there for comparison, and is expected to miss.
    return fails & (rates["test"] != PUBLISHED_TEST)


def _fails_with_complications(rates: pd.DataFrame) -> pd.Series:
    """Mark the cells of complications.tsv that miss a limit."""
    measure = rates["measure"]
    fails = (measure == Measure.FALSE_ALARMS) & (rates["rate"] > MOST_FALSE_ALARMS)
    fails |= (measure == Measure.COVERAGE) & (rates["rate"] < LEAST_COVERAGE)
    fails |= (measure == Measure.POWER) & (rates["test"] == ANY_FINDING) & (rates["rate"] < LEAST_POWER)
    return fails & (rates["draws"] >= ENOUGH_DRAWS)


def _report(path: Path, rates: pd.DataFrame, fails: pd.Series) -> int:
    """Write a table of error rates, print the cells that fail, and count them."""
    rates = rates.round(4)
    write_table(path, rates)
    n_judged = (rates["draws"] >= ENOUGH_DRAWS).sum()
    print(
        f"{path}: {fails.sum()} cells miss their error rate, of {n_judged} that have {ENOUGH_DRAWS} or more draws.",
        flush=True,
    )
    if fails.any():
        print(rates[fails].to_string(index=False), flush=True)
    return int(fails.sum())
