"""Time fairconn beside its peers, with 2 cores on both sides: `python benchmarks/run.py [CASE ...]`.

Prints the rows of the table in docs/benchmarks.md. A ratio is the peer's time over ours.

With `--beside CHECKOUT`, another version of fairconn takes the peers' place. That checkout needs its own `.venv`.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import inputs

HERE = Path(__file__).resolve().parent
CASES = {}


@dataclass
class Timed:
    """The installation that is being timed, and whether its peers are timed too."""

    python: Path = Path(sys.executable)
    scripts: Path = HERE
    with_peers: bool = True

    @property
    def command(self):
        return self.python.with_name("fairconn")


TIMED = Timed()


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process


def measure(*command, threads=2, repeats=1):
    """The best of `repeats` runs, each in an empty folder. See peers.py for what a command may print."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment |= {"OPENBLAS_NUM_THREADS": str(threads), "OMP_NUM_THREADS": str(threads)}
    timings = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory(dir=inputs.DATA) as folder, Path(folder, "log").open("w+") as log:
            # A child starts with its parent's peak memory, so a fresh interpreter stands between.
            runner = (
                "import resource,subprocess,sys,time;t=time.perf_counter();subprocess.run(sys.argv[1:],check=True);"
            )
            runner += "print('took',time.perf_counter()-t,resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
            subprocess.run(
                [sys.executable, "-S", "-c", runner, *map(str, command)],
                cwd=folder,
                env=environment,
                stdout=log,
                check=True,
            )
            log.seek(0)
            printed = {
                word: list(map(float, rest.split()))
                for word, rest in re.findall(r"^(only|add|took) (.+)$", log.read(), re.MULTILINE)
            }
            seconds = printed.get("only", printed["took"])[0] + printed.get("add", [0])[0]
            timings.append(Timing(seconds, printed["took"][1] / 1024))
    return min(timings)


def peer(*arguments, **options):
    if not TIMED.with_peers:
        return Timing(math.nan, math.nan)
    return measure(sys.executable, HERE / "peers.py", *arguments, **options)


def embedded(*arguments, **options):
    return measure(TIMED.python, TIMED.scripts / "embedded.py", *arguments, **options)


def participant(folder, *flags, atlas="atlas.nii.gz", out="out", **options):
    return measure(
        TIMED.command, folder, out, "participant", "--atlases", folder / atlas, "--nprocs", 2, *flags, **options
    )


def group(folder, n_targets, *flags, out="out", **options):
    targets = [f"score{number + 1:02}" for number in range(n_targets)]
    study = (
        "--connectomes",
        folder / "connectomes.npz",
        "--confounds",
        "age",
        "sex",
        "motion",
        "--families",
        "family",
    )
    return measure(
        TIMED.command,
        folder,
        out,
        "group",
        *study,
        "--targets",
        *targets,
        "--nprocs",
        2,
        "--permutations",
        0,
        *flags,
        **options,
    )


def case(function):
    CASES[function.__name__] = function


@case
def start():
    imported = measure(sys.executable, "-c", "import nilearn.maskers", repeats=5)
    yield "`--help`", measure(TIMED.command, "--help", repeats=5), "importing nilearn's maskers", imported


@case
def volumes():
    four = inputs.volumes(4, 300, 419)
    one = inputs.volumes(1, 300, 419)
    yield (
        "four 2 mm runs of 300 frames",
        participant(four, repeats=3),
        "NiftiLabelsMasker",
        peer("connectomes", four, threads=1, repeats=2),
    )
    yield (
        "one such run, the streaming step",
        embedded("stream", one, threads=1, repeats=5),
        "bare isal",
        peer("decompress", one, repeats=5),
    )
    yield (
        "one such run, embedded workflow",
        embedded("connectome_workflow", one, repeats=2),
        "NiftiLabelsMasker",
        peer("connectomes", one),
    )
    yield (
        "one such run, smoothed dense image",
        participant(one, "--write-dense", "--smoothing", 5),
        "NiftiMasker",
        peer("dense", one),
    )
    yield (
        "one run of 3,000 frames",
        participant(inputs.volumes(1, 3000, 419)),
        "ours at 300 frames",
        participant(one),
    )
    short = inputs.volumes(2, 140, 1000)
    yield (
        "two runs of 140 frames, 1,000 regions",
        participant(short, repeats=2),
        "NiftiLabelsMasker",
        peer("connectomes", short, threads=1),
    )


@case
def surfaces():
    for title, folder, atlas in (
        ("one 91k CIFTI run of 1,200 frames", inputs.dtseries(1, 1200), "atlas.dlabel.nii"),
        ("four such runs", inputs.dtseries(4, 1200), "atlas.dlabel.nii"),
        ("four fsaverage5 GIFTI runs of 600 frames", inputs.gifti(4, 600), "lh.atlas.annot"),
    ):
        yield (
            title,
            participant(folder, atlas=atlas, repeats=3),
            "nibabel and nilearn",
            peer("connectomes", folder, threads=1, repeats=3),
        )


@case
def many():
    folder = inputs.small_images(200)
    with tempfile.TemporaryDirectory(dir=inputs.DATA) as out:
        first = participant(folder, out=out)
        yield "200 small participants", first, "NiftiLabelsMasker", peer("connectomes", folder, threads=1)
        yield "the same command again", participant(folder, out=out), "its first run", first


@case
def reading():
    for count, ending in ((5000, "tsv"), (2000, "1D"), (2000, "npy"), (2000, "mat"), (500, "pconn.nii")):
        folder = inputs.files(count, 100, ending)
        pattern = folder / f"{{participant}}.{ending}"
        source = ["--connectomes", pattern]
        if ending == "1D":
            source = ["--timeseries", pattern, "--timeseries-layout", "frames-by-regions"]
        ours = measure(
            TIMED.command, folder, "out", "group", *source, "--motion-column", "motion", "--nprocs", 2, repeats=2
        )
        yield (
            f"cohort QC from {count:,} `.{ending}` files",
            ours,
            "pandas, SciPy, Matplotlib",
            peer("cohort_quality", folder, threads=1, repeats=2),
        )


def _with_audit(folder, n_targets, *flags):
    with tempfile.TemporaryDirectory(dir=inputs.DATA) as out:
        return [group(folder, n_targets, *flags, *more, out=out) for more in ([], ["--compare", "group", "B", "A"])]


@case
def hcp():
    folder = inputs.cohort(948, 419, 58)
    design = ("--repeats", 40, "--inner-folds", 10)
    plain, audit = _with_audit(folder, 58, *design)
    yield (
        "948 people, 419 regions, 58 targets, 400 folds",
        plain,
        "himalaya, 6 folds scaled",
        peer("kernel_ridge", folder, 58, 6, 400),
    )
    yield (
        "the same with 1,000 permutations",
        group(folder, 58, *design, "--permutations", 1000),
        "ours without",
        plain,
    )
    yield (
        "the same with 5% of each target missing",
        group(folder, 58, *design, "--phenotypes", folder / "missing.tsv"),
        "ours complete",
        plain,
    )
    yield "an audit added to it", audit, "the prediction", plain


@case
def abcd():
    folder = inputs.cohort(5351, 419, 36)
    plain, audit = _with_audit(folder, 36, "--sites", "site")
    yield (
        "5,351 people, 419 regions, 36 targets, 120 site splits",
        plain,
        "himalaya, 1 split scaled",
        peer("kernel_ridge", folder, 36, 1, 120, 0.3),
    )
    yield "an audit added to it", audit, "the prediction", plain


@case
def shapes():
    for people, regions, targets, sampled in (
        (60, 100, 1, 100),
        (60, 1000, 60, 20),
        (600, 100, 60, 10),
        (5000, 100, 1, 1),
    ):
        folder = inputs.cohort(people, regions, targets)
        repeats = 1 if people > 1000 else 10
        theirs = peer("kernel_ridge", folder, targets, sampled, 10 * repeats)
        name = f"himalaya, {sampled} of {10 * repeats} folds"
        title = f"{people:,} people, {regions:,} regions, {targets} target{'s' * (targets > 1)}"
        yield title, group(folder, targets, "--repeats", repeats), name, theirs
        if people in (60, 600) and regions == 100:
            yield "the same, embedded workflow", embedded("group_workflow", folder, targets), name, theirs
            yield "the same, Python API", embedded("python_api", folder, targets), name, theirs


@case
def svr():
    """C = 1 on targets of unit variance, which have an SD of 15 here."""
    folder = inputs.cohort(923, 300, 40)
    ours = group(folder, 40, "--regionwise", "--regionwise-model", "svr", "--svr-c", 15, "--repeats", 1)
    yield (
        "region-wise SVR: 923 people, 300 regions, 40 targets, 10 folds",
        ours,
        "LinearSVR, 3 of 3,000 scaled",
        peer("region_svr", folder, 40, 3, 1500, threads=1),
    )


@case
def regions():
    folder = inputs.cohort(923, 300, 40)
    ours = group(folder, 40, "--regionwise", "--repeats", 1, "--permutations", 1000)
    yield (
        "region-wise ridge on those, 1,000 permutations",
        ours,
        "RidgeCV, 2 of 3,000 scaled",
        peer("region_ridge", folder, 40, 1000, 2, 3000),
    )


@case
def models():
    folder = inputs.cohort(923, 300, 40)
    times = {library: peer("elastic_net", folder, library, 1, 10, threads=1) for library in ("scikit-learn", "celer")}
    faster = min(times, key=times.get)
    ours = group(folder, 1, "--model", "elastic-net", "--l1-ratios", 0.5, "--repeats", 1)
    yield (
        "whole-brain elastic net on those, 1 target",
        ours,
        f"{faster}, the faster; 1 of 10 folds",
        times[faster],
    )
    for model in ("cpm", "mlr"):
        yield (
            f"{model.upper()} on those, 10 targets",
            group(folder, 10, "--model", model, "--repeats", 1),
            "scikit-learn, 2 of 10 folds",
            peer("selected", folder, model, 10, 2, 10),
        )


def beside_version(name, checkout):
    """Run a case with the other version and then with this one, and pair their rows."""
    TIMED.with_peers = False
    TIMED.python = checkout / ".venv/bin/python"
    TIMED.scripts = checkout / "benchmarks"
    theirs = [timing for _, timing, _, _ in CASES[name]()]
    TIMED.python = Timed.python
    TIMED.scripts = Timed.scripts
    for (title, ours, _, _), timing in zip(CASES[name](), theirs, strict=True):
        yield title, ours, checkout.name, timing


def cells(timing):
    digits = 2 if timing.seconds < 10 else 0
    return f"{timing.seconds:,.{digits}f} | {timing.megabytes:,.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"By default all: {', '.join(CASES)}.")
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="Another version to compare with.")
    arguments = parser.parse_args()

    inputs.DATA.mkdir(parents=True, exist_ok=True)
    print("| task | seconds | MB | beside | its seconds | its MB | ratio |")
    print("| --- | --: | --: | --- | --: | --: | --: |")
    for name in arguments.cases or CASES:
        rows = beside_version(name, arguments.beside.resolve()) if arguments.beside else CASES[name]()
        for title, ours, other, theirs in rows:
            ratio = theirs.seconds / ours.seconds
            print(f"| {title} | {cells(ours)} | {other} | {cells(theirs)} | {ratio:.3g} |", flush=True)


if __name__ == "__main__":
    main()
