"""`fairconn-validate`: measure every test's error rate by simulation."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fairconn.cli.main import run_command
from fairconn.cli.parser import Parser
from fairconn.settings.common import Execution

MOST_FALSE_ALARMS, LEAST_COVERAGE, ENOUGH_DRAWS = 0.075, 0.92, 600


def main(argv: list[str] | None = None) -> int:
    return run_command(lambda: _validate(argv))


def _validate(argv: list[str] | None) -> int:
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
    values = parser.values(argv)

    from fairconn.io.files import write_table
    from fairconn.simulation import gap_nulls, prediction_nulls
    from fairconn.study import resources

    cpus, seeds = (
        resources.cpus(Execution(nprocs=values["nprocs"])),
        range(max(1, values["draws"] // gap_nulls.TARGETS)),
    )
    prediction = [
        (prediction_nulls.prediction_draws, check, seed) for check in prediction_nulls.CHECKS for seed in seeds
    ]
    fairness: list[tuple[Any, ...]] = [
        (gap_nulls.gap_draws, scenario, seed, truth)
        for scenario in gap_nulls.SCENARIOS
        for truth, share in zip(gap_nulls.TRUTHS, (1, 0.15, 0.6), strict=True)
        for seed in seeds[: math.ceil(share * len(seeds))]
        if scenario.signal or truth == gap_nulls.NO_GAP  # without a signal, no gap can be planted
    ]
    if values["abide"]:
        fairness += [
            (gap_nulls.abide_draws, values["abide"], target, seed)
            for target in gap_nulls.ABIDE_TARGETS
            for seed in seeds
        ]
    failures = 0
    for name, jobs, summarise in (
        ("prediction", prediction, prediction_nulls.summarise),
        ("fairness", fairness, gap_nulls.summarise),
    ):
        table = summarise(_run_all(name, jobs, cpus)).round(4)
        ours = table[table["test"] != gap_nulls.PUBLISHED_TEST]
        bad = (ours["draws"] >= ENOUGH_DRAWS) & (ours["false_alarms"] > MOST_FALSE_ALARMS)
        if "coverage" in ours:
            bad |= (ours["coverage_draws"] >= ENOUGH_DRAWS) & (ours["coverage"] < LEAST_COVERAGE)
        failed = ours[bad]
        failures += len(failed)
        path = write_table(values["folder"] / f"{name}.tsv", table)
        print(
            f"{path}: {len(failed)} of {len(ours)} cells miss their error rate with {ENOUGH_DRAWS} or more draws.",
            flush=True,
        )
        if len(failed):
            print(failed.to_string(index=False))
    return 1 if failures else 0


def _call(job: tuple[Any, ...]) -> Any:
    function: Callable[..., Any] = job[0]
    return function(*job[1:])


def _run_all(name: str, jobs: Sequence[tuple[Any, ...]], cpus: int) -> Any:
    import pandas as pd

    from fairconn.cli.running import progress_bar
    from fairconn.study.workers import spread_over

    with progress_bar(name, len(jobs)) as step:
        found = []
        for draws in spread_over(cpus, _call, jobs):
            found.append(draws)
            step()
    return pd.concat(found)
