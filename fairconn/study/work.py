"""The work folder: private to its user, and disposable at any moment."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fairconn.errors import OutputError
from fairconn.io.files import is_abandoned, unfinished_name

_ROOT_USER = 0
_OWNER_ONLY = 0o700


def private_folder(work_dir: Path) -> Path:
    """Make and return the folder inside `work_dir` that only this user can open.

    It holds phenotypes, and Nipype loads its own pickles from it. `work_dir` itself may be shared, as ``/tmp`` is.

    Raises
    ------
    OutputError
        If another user owns either folder, or could have written into the inner one.
    """
    user = os.getuid()
    remedy = "Give a folder of your own with --work-dir."
    work_dir.mkdir(mode=_OWNER_ONLY, parents=True, exist_ok=True)
    if work_dir.stat().st_uid not in (user, _ROOT_USER):
        raise OutputError(f"The work folder {work_dir} belongs to another user. {remedy}")

    folder = work_dir / f"fairconn-{user}"
    folder.mkdir(mode=_OWNER_ONLY, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != user or not stat.S_ISDIR(status.st_mode):
        raise OutputError(f"The work folder {folder} belongs to another user, or is a link. {remedy}")
    if status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        _make_private_again(folder)
    return folder


def _make_private_again(folder: Path) -> None:
    """Close a folder that was opened to others, and discard what they could have changed."""
    was_writable = folder.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    folder.chmod(_OWNER_ONLY)
    # Some mounts show one mode for every folder, whatever is set. Emptying it there would hit running commands.
    is_private = not folder.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if was_writable and is_private:
        shutil.rmtree(folder)
        folder.mkdir(mode=_OWNER_ONLY, exist_ok=True)


@contextmanager
def scratch_folder(work_dir: Path) -> Iterator[Path]:
    """Yield a new, empty folder for one command's passing files, and delete it afterwards.

    The folders that killed commands left on this machine are deleted first.
    """
    parent = private_folder(work_dir) / "scratch"
    for other in parent.glob(".*"):
        if is_abandoned(other):
            shutil.rmtree(other, ignore_errors=True)

    folder = parent / unfinished_name()
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
