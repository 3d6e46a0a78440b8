"""`fairconn-validate`: measure every test's error rate by simulation.

The numerical libraries are imported where they are used, so that `--help` answers at once.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from fairconn.cli.main import run_command
from fairconn.cli.parser import Parser
from fairconn.settings.common import Execution

if TYPE_CHECKING:
    import pandas as pd

# A cell of the tables fails when it passes one of these limits, if it has enough draws to tell.
MOST_FALSE_ALARMS = 0.075
LEAST_COVERAGE = 0.92
ENOUGH_DRAWS = 600

# A job simulates one seed, and gives a table with this many draws for each of its cells.
Job: TypeAlias = Callable[[], "pd.DataFrame"]
_DRAWS_PER_SEED = 10


def main(argv: list[str] | None = None) -> int:
    """Run the command. The exit status is 1 if any test misses its error rate."""
    return run_command(lambda: _validate(argv))


def _parser() -> Parser:
    parser = Parser(
        "fairconn-validate",
        "Measure false alarms, coverage and power, with the models refitted in every draw.",
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="Where prediction.tsv and fairness.tsv go.")
    parser.add_argument("--draws", type=int, default=1000, help="Null draws in each cell. Default: %(default)s.")
    parser.add_argument(
        "--abide",
        type=Path,
        default=None,
        metavar="DIR",
        help="Holds timeseries_cc200.npz and participants.csv.",
    )
    parser.add_argument("--nprocs", type=int, default=None, metavar="N", help="CPUs to use.")
    return parser


def _validate(argv: list[str] | None) -> int:
    values = _parser().values(argv)

    from fairconn.simulation import gap_nulls, prediction_nulls
    from fairconn.study import resources

    cpus = resources.cpus(Execution(nprocs=values["nprocs"]))
    n_seeds = max(1, values["draws"] // _DRAWS_PER_SEED)

    draws = _run_jobs("prediction", _prediction_jobs(n_seeds), cpus)
    n_failed = _report(values["folder"] / "prediction.tsv", prediction_nulls.summarise(draws))
    draws = _run_jobs("fairness", _fairness_jobs(n_seeds, values["abide"]), cpus)
    n_failed += _report(values["folder"] / "fairness.tsv", gap_nulls.summarise(draws))
    return 1 if n_failed > 0 else 0


def _prediction_jobs(n_seeds: int) -> list[Job]:
    from fairconn.simulation.prediction_nulls import CHECKS, prediction_draws

    jobs: list[Job] = []
    for check in CHECKS:
        jobs += [partial(prediction_draws, check, seed) for seed in range(n_seeds)]
    return jobs


def _fairness_jobs(n_seeds: int, abide: Path | None) -> list[Job]:
    from fairconn.simulation.abide_nulls import ABIDE_TARGETS, abide_draws
    from fairconn.simulation.gap_nulls import Truth, gap_draws
    from fairconn.simulation.scenarios import SCENARIOS

    # Power and coverage are measured on a share of the seeds.
    seed_shares = {Truth.NO_GAP: 1, Truth.NEW_PEOPLE: 0.15, Truth.SAME_PEOPLE: 0.6}
    jobs: list[Job] = []
    for scenario in SCENARIOS:
        for truth, share in seed_shares.items():
            if scenario.signal == 0 and truth is not Truth.NO_GAP:
                continue  # without a signal, no gap can be planted
            jobs += [partial(gap_draws, scenario, seed, truth) for seed in range(math.ceil(share * n_seeds))]
    if abide is not None:
        for target in ABIDE_TARGETS:
            jobs += [partial(abide_draws, abide, target, seed) for seed in range(n_seeds)]
    return jobs


def _run_jobs(name: str, jobs: Sequence[Job], cpus: int) -> "pd.DataFrame":
    """Run the jobs under a progress bar, and join their draws."""
    import pandas as pd

    from fairconn.cli.running import progress_bar
    from fairconn.study.workers import spread_over

    tables: list[pd.DataFrame] = []
    with progress_bar(name, len(jobs)) as advance:
        for draws in spread_over(cpus, operator.call, jobs):
            tables.append(draws)
            advance()
    return pd.concat(tables)


def _report(path: Path, rates: "pd.DataFrame") -> int:
    """Write a table of error rates, print the cells that fail, and count them."""
    from fairconn.io.files import write_table
    from fairconn.simulation.gap_nulls import PUBLISHED_TEST

    rates = rates.round(4)
    write_table(path, rates)
    # The published test is there for comparison, and is expected to miss.
    cells = rates[rates["test"] != PUBLISHED_TEST]
    fails = (cells["draws"] >= ENOUGH_DRAWS) & (cells["false_alarms"] > MOST_FALSE_ALARMS)
    if "coverage" in cells:
        fails |= (cells["coverage_draws"] >= ENOUGH_DRAWS) & (cells["coverage"] < LEAST_COVERAGE)
    failed = cells[fails]
    print(
        f"{path}: {len(failed)} of {len(cells)} cells miss their error rate with {ENOUGH_DRAWS} or more draws.",
        flush=True,
    )
    if not failed.empty:
        print(failed.to_string(index=False))
    return len(failed)
