"""A few simulated people on disk, the changes that befall their files, and what a fresh OUTPUT would hold."""

import os
import shutil
from itertools import count

import numpy as np

from fairconn.io.connectomes import Finder
from fairconn.settings.common import Selection
from fairconn.settings.group import Sources
from tests import scans
from tests.helpers import every, one, read_tsv, run

TWO_RUNS = ("task-rest_run-1", "task-rest_run-2")


class SmallStudy:
    """INPUT with the same scans of each person, the atlases A and B, and an OUTPUT."""

    def __init__(self, folder, people=("01", "02"), scan_names=TWO_RUNS):
        self.folder = folder
        self.root = folder / "in"
        self.out = folder / "out"
        self.numbers = count()
        self.atlas_a = scans.save_atlas(folder / "a", name="A")
        self.atlas_b = scans.save_atlas(folder / "b", scans.LABELS.clip(0, 4), name="B", codes=range(1, 5))
        for person in people:
            for scan_name in scan_names:
                self.save_scan(f"sub-{person}_{scan_name}")

    def save_scan(self, scan):
        """Write a scan with values that no other has, in the place of any scan of that name."""
        scans.save_run(self.root, *scans.make_run(seed=next(self.numbers)), scan)

    def process(self, *flags, code=0, out=None):
        """Run the participant level, by default with atlas A, and return what it printed."""
        if "--atlases" not in flags:
            flags = (*flags, "--atlases", self.atlas_a)
        return run(self.root, out or self.out, "participant", *flags, code=code)

    def fresh(self, *flags, code=0):
        """Give the results of the same command in an empty OUTPUT."""
        out = self.folder / f"fresh{next(self.numbers)}"
        self.process(*flags, code=code, out=out)
        return results(out)

    def source(self, atlas="A", **selection):
        """Find the connectomes as the group level does."""
        return Finder(self.root, self.out, Selection(**selection), []).find(Sources(atlas=atlas))

    def people_used(self, atlas="A", **selection):
        source = self.source(atlas, **selection)
        return [source.labels[visit][0] for visit in source.files]

    def image(self, scan):
        return one(self.root, f"{scan}_*bold.nii.gz")

    def confounds(self, scan):
        return one(self.root, f"{scan}_desc-confounds_timeseries.tsv")

    def remove_scan(self, scan):
        for path in every(self.root, f"{scan}_*"):
            path.unlink()

    def make_restless(self, scan):
        """Give a scan so much motion that it is excluded."""
        path = self.confounds(scan)
        scans.save_table(path, read_tsv(path).assign(rmsd=2.0))

    def edit_confounds_unseen(self, scan, row=20):
        """Swap two rows, and keep the file's size and time."""
        path = self.confounds(scan)
        before = path.stat()
        lines = path.read_text().splitlines(keepends=True)
        lines[row], lines[row + 70] = lines[row + 70], lines[row]
        path.write_text("".join(lines))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert path.stat().st_size == before.st_size

    def edit_atlas_a(self, shift=1):
        """Give each parcel the label of another."""
        labels = np.where(scans.LABELS > 0, (scans.LABELS + shift - 1) % 8 + 1, 0)
        scans.save_volume(self.atlas_a, labels.astype(scans.LABELS.dtype))

    def copy_output(self):
        """Go on with a copy of OUTPUT, in which every file has a new time."""
        copy = self.folder / f"copy{next(self.numbers)}"
        shutil.copytree(self.out, copy, copy_function=shutil.copyfile)
        self.out = copy


def results(out):
    """Every participant's files and page, and the atlases, by path. The logs are left out."""
    paths = [*out.glob("sub-*.html"), *out.glob("sub-*/**/sub-*"), *out.glob("sourcedata/atlases/*/*")]
    contents = {}
    for path in paths:
        if path.parent.name != "log":
            contents[path.relative_to(out).as_posix()] = path.read_bytes()
    return contents


def times(folder):
    """The time of every result, which changes when it is written again."""
    return {path: path.stat().st_mtime_ns for path in every(folder, "sub-*.*")}
