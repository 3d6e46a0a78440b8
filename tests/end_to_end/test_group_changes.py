"""Whatever changes between two commands, an analysis equals that of a fresh OUTPUT, or the command says why not."""

import io
import os
import shutil
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
import pandas as pd
import pytest

from fairconn.cli.main import main
from tests import scans

N_PEOPLE = 60
STEPS = 9


class World:
    """A small cohort's files, an OUTPUT with a history, and the ways in which either can change."""

    def __init__(self, folder, cohort, seed):
        self.rng = np.random.default_rng(seed)
        self.folder = folder
        self.input = folder / "in"
        self.out = folder / "out"
        self.people = cohort.people[:N_PEOPLE].assign(group=["A", "B"] * (N_PEOPLE // 2))
        self.save_people()
        for name, matrix in zip(self.people["participant_id"], cohort.matrices()[:N_PEOPLE, :6, :6], strict=True):
            np.save(self.input / f"{name}.npy", matrix)
        self.seed = 0
        self.grouping = ["group", "B", "A"]
        self.n_names = 0

    def pick(self, options):
        options = list(options)
        return options[self.rng.integers(len(options))]

    def new_name(self):
        self.n_names += 1
        return self.folder / f"folder{self.n_names}"

    def save_people(self):
        scans.save_table(self.input / "participants.tsv", self.people)

    def flags(self, stage):
        flags = ["--connectomes", self.input / "{participant}.npy"]
        if stage == "quality":
            return [*flags, "--motion-column", "motion"]
        flags += ["--targets", "signal", "--confounds", "age", "--folds", 3, "--repeats", 1, "--permutations", 9]
        flags += ["--seed", self.seed]
        if stage != "prediction":
            flags += ["--compare", *self.grouping, "--max-cost", 9, "--caliper", 9, "--swaps", 9]
        if stage == "retraining":
            flags += ["--mitigation"]
        return flags

    def run(self, out, flags):
        printed = io.StringIO()
        with redirect_stdout(printed), redirect_stderr(printed):
            code = main(list(map(str, [self.input, out, "group", *flags, "--nprocs", 1])))
        return code, printed.getvalue()

    def edit_a_connectome_unseen(self):
        path = self.pick(sorted(self.input.glob("*.npy")))
        status = path.stat()
        matrix = np.load(path)
        np.save(path, matrix * np.float32(0.9))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def remove_a_connectome(self):
        self.pick(sorted(self.input.glob("*.npy"))).unlink()

    def edit_a_phenotype(self):
        column = self.pick(["signal", "age", "motion", "noise"])
        self.people.loc[self.rng.integers(N_PEOPLE), column] *= 1.05
        self.save_people()

    def move_somebody_to_the_other_group(self):
        row = self.rng.integers(N_PEOPLE)
        self.people.loc[row, "group"] = {"A": "B", "B": "A"}[self.people.loc[row, "group"]]
        self.save_people()

    def list_somebody_without_a_scan(self):
        newcomer = self.people[:1].assign(participant_id=f"sub-{900 + len(self.people)}")
        self.people = pd.concat([self.people, newcomer], ignore_index=True)
        self.save_people()

    def change_the_seed(self):
        self.seed += 1

    def change_the_groups(self):
        self.grouping = self.pick([["group", "B", "A"], ["sex", "F", "M"]])

    def damage_a_result(self):
        results = sorted(self.out.glob("group/main/*.*"))
        if results:
            path = self.pick(results)
            if path.suffix == ".tsv" and self.rng.random() < 0.5:
                path.write_text(path.read_text().replace("1", "2"))
            else:
                path.unlink()

    def purge_the_work_folder(self):
        for path in sorted(self.out.glob(".work/**/*")):
            if path.is_file() and self.rng.random() < 0.5:
                path.unlink()

    def copy_the_output(self):
        if self.out.exists():
            self.out = shutil.copytree(self.out, self.new_name(), copy_function=shutil.copyfile)

    def move_the_input(self):
        self.input = shutil.move(self.input, self.new_name())
        for path in self.input.iterdir():
            path.touch()


HARMLESS = [
    World.purge_the_work_folder,
    World.copy_the_output,
    World.move_the_input,
    World.list_somebody_without_a_scan,
]
CHANGES = [
    *HARMLESS,
    World.edit_a_connectome_unseen,
    World.remove_a_connectome,
    World.edit_a_phenotype,
    World.move_somebody_to_the_other_group,
    World.change_the_seed,
    World.change_the_groups,
    World.damage_a_result,
]


def results(out):
    """Every table, figure and page of an analysis. Arrays are left out, since a zip file holds the time."""
    folder = out / "group/main"
    paths = [path for path in folder.rglob("*.*") if path.suffix in (".tsv", ".svg", ".html")]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def fresh_results(world, commands):
    out = world.new_name()
    for flags in commands:
        assert world.run(out, flags)[0] == 0
    return results(out)


def check_against_a_fresh_output(world, stage, last_prediction):
    """The stage that was asked for is there, and any other stage that stayed is what today's data give."""
    held = results(world.out)
    commands = [world.flags(stage)]
    if stage != "quality" and "qc_people.tsv" in held:
        commands.insert(0, world.flags("quality"))
    if stage == "quality" and "accuracy.tsv" in held:
        earlier = [
            world.input / "{participant}.npy" if "{participant}" in str(flag) else flag for flag in last_prediction
        ]
        if "fairness.tsv" not in held and "--compare" in earlier:
            earlier = earlier[: earlier.index("--compare")]
        commands.insert(0, earlier)
    assert held == fresh_results(world, commands)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_random_changes_give_a_fresh_result_or_a_refusal(tmp_path, cohort, seed):
    world = World(tmp_path, cohort, seed)
    last_prediction = None
    for _ in range(STEPS):
        stage = world.pick(["quality", "prediction", "audit", "retraining"])
        flags = world.flags(stage)
        before = results(world.out)
        code, printed = world.run(world.out, flags)
        if code:
            assert code == 73, printed
            assert "--overwrite" in printed
            assert results(world.out) == before
            code, printed = world.run(world.out, [*flags, "--overwrite"])
            assert code == 0, printed
        if stage != "quality":
            last_prediction = flags
        check_against_a_fresh_output(world, stage, last_prediction)
        for _ in range(world.rng.integers(3)):
            world.pick(CHANGES)(world)


@pytest.mark.parametrize("change", HARMLESS, ids=lambda change: change.__name__)
def test_a_harmless_change_costs_no_stage(tmp_path, cohort, change):
    world = World(tmp_path, cohort, 0)
    commands = [world.flags("quality"), world.flags("audit")]
    for flags in commands:
        world.run(world.out, flags)
    change(world)

    assert world.run(world.out, world.flags("quality"))[0] == 0
    code, printed = world.run(world.out, world.flags("audit"))

    assert code == 0
    assert "reused" in printed
    assert "removed" not in printed
    assert results(world.out) == fresh_results(world, [world.flags("quality"), world.flags("audit")])


def test_an_edit_that_keeps_size_and_time_is_seen(tmp_path, cohort):
    world = World(tmp_path, cohort, 0)
    flags = world.flags("prediction")
    world.run(world.out, flags)
    before = results(world.out)
    world.edit_a_connectome_unseen()

    code, printed = world.run(world.out, flags)
    assert code == 73
    assert "connectomes was" in printed

    world.run(world.out, [*flags, "--overwrite"])
    assert results(world.out) == fresh_results(world, [flags])
    assert results(world.out)["predictions.tsv"] != before["predictions.tsv"]


def test_overwrite_trusts_nothing_in_the_work_folder(tmp_path, cohort):
    world = World(tmp_path, cohort, 0)
    flags = world.flags("prediction")
    world.run(world.out, flags)
    before = results(world.out)
    for path in world.out.glob(".work/**/*.npy"):
        np.save(path, np.load(path)[::-1])

    assert world.run(world.out, [*flags, "--overwrite"])[0] == 0
    assert results(world.out) == before


def test_quality_control_of_other_data_leaves_the_report(tmp_path, cohort):
    world = World(tmp_path, cohort, 0)
    world.run(world.out, world.flags("quality"))
    world.remove_a_connectome()

    _, printed = world.run(world.out, world.flags("prediction"))

    assert "QC described other data" in printed
    assert results(world.out) == fresh_results(world, [world.flags("prediction")])


def test_quality_control_prints_no_outdated_accuracy(tmp_path, cohort):
    world = World(tmp_path, cohort, 0)
    world.run(world.out, world.flags("audit"))
    world.remove_a_connectome()

    code, printed = world.run(world.out, world.flags("quality"))
    assert code == 73
    assert "of data that differ" in printed

    _, printed = world.run(world.out, [*world.flags("quality"), "--overwrite"])
    assert "r =" not in printed
    assert results(world.out) == fresh_results(world, [world.flags("quality")])
