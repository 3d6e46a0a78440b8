"""Whatever changes between two commands, the second gives the results of a fresh OUTPUT, or a clear refusal."""

import random
import shutil

import pytest

from fairconn.errors import InputError
from tests.helpers import every
from tests.study.participant.small_study import SmallStudy, results

PEOPLE = ["01", "02", "03"]
SCAN_NAMES = ["task-rest_run-1", "task-rest_run-2", "task-movie"]
N_COMMANDS = 6
N_SEEDS = 4


class History:
    """A study that is changed at random, and what its OUTPUT was last given as settings and as atlas A."""

    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.study = SmallStudy(folder, PEOPLE, SCAN_NAMES)
        self.fd_thresh = 0.3
        self.atlas_shift = 0
        self.study.process(*self.flags_for_everything())
        self.claimed = self.settings

    @property
    def settings(self):
        return self.fd_thresh, self.atlas_shift

    def flags_for_everything(self):
        return ["--fd-thresh", self.fd_thresh, "--atlases", self.study.atlas_a, self.study.atlas_b]

    def some_scan(self):
        image = self.random.choice(every(self.study.root, "*bold.nii.gz"))
        return image.name.partition("_space")[0]

    def some_output(self):
        return self.random.choice([path for path in every(self.study.out, "sub-*.*") if path.is_file()])

    def edit_confounds(self):
        self.study.edit_confounds_unseen(self.some_scan(), row=self.random.randrange(5, 100))

    def exclude_a_run(self):
        self.study.make_restless(self.some_scan())

    def replace_an_image(self):
        self.study.save_scan(self.some_scan())

    def remove_a_run(self):
        self.study.remove_scan(f"sub-{self.random.choice(PEOPLE)}_task-rest_run-2")

    def edit_the_atlas(self):
        self.atlas_shift = (self.atlas_shift + 1) % 3
        self.study.edit_atlas_a(self.atlas_shift)

    def change_a_setting(self):
        self.fd_thresh = 0.098 if self.fd_thresh == 0.3 else 0.3

    def delete_an_output(self):
        self.some_output().unlink()

    def edit_an_output(self):
        path = self.some_output()
        path.write_bytes(path.read_bytes().replace(b"1", b"2"))

    def purge_the_work_folder(self):
        folders = [self.study.out / ".work", *sorted(self.study.out.glob(".work/**/*/"))]
        shutil.rmtree(self.random.choice(folders), ignore_errors=True)

    def copy_the_output(self):
        self.study.copy_output()

    def change_something(self):
        changes = [
            self.edit_confounds,
            self.exclude_a_run,
            self.replace_an_image,
            self.remove_a_run,
            self.edit_the_atlas,
            self.change_a_setting,
            self.delete_an_output,
            self.edit_an_output,
            self.purge_the_work_folder,
            self.copy_the_output,
        ]
        for change in self.random.sample(changes, 3):
            print(change.__name__)  # pytest shows the history of a failure
            change()

    def run_some_command(self):
        """Run on some people, with one atlas or both, and check their results."""
        people = self.random.sample(PEOPLE, self.random.randint(1, len(PEOPLE)))
        flags = self.flags_for_everything()
        if self.random.random() < 0.5:
            flags.remove(self.study.atlas_b)
        flags += ["--participant-label", *people]
        if self.random.random() < 0.3:
            flags += ["--task-id", "rest"]
        print(*flags)

        if self.settings != self.claimed:
            before = results(self.study.out)
            assert "--overwrite" in self.study.process(*flags, code=73)
            assert results(self.study.out) == before
        if self.settings != self.claimed or self.random.random() < 0.2:
            self.study.process(*flags, "--overwrite")
        else:
            self.study.process(*flags)
        self.claimed = self.settings
        self.check(people, flags)

    def check(self, people, flags):
        present = tables(results(self.study.out))
        assert tables(self.study.fresh(*flags)).items() <= present.items()

        # What was not asked for may be absent. If the group level would use it, it must be right.
        right = self.study.fresh(*self.flags_for_everything(), "--participant-label", *people)
        for atlas in "AB":
            for task in ("rest", "movie"):
                for path in self.means_used(atlas, participant_label=people, task_id=task):
                    name = path.relative_to(self.study.out).as_posix()
                    assert present[name] == right[name], name

    def means_used(self, atlas, **selection):
        try:
            source = self.study.source(atlas, **selection)
        except InputError:
            return []
        return [file.path for files in source.files.values() for file in files]


def tables(files):
    return {name: content for name, content in files.items() if name.endswith(".tsv")}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(N_SEEDS))
def test_results_after_random_changes_are_those_of_a_fresh_output(tmp_path, seed):
    history = History(tmp_path, seed)
    for _ in range(N_COMMANDS):
        history.change_something()
        history.run_some_command()

    history.study.process(*history.flags_for_everything())
    assert results(history.study.out) == history.study.fresh(*history.flags_for_everything())
