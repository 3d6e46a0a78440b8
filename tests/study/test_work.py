"""The work folder is private, holds no pickle of ours, and may be deleted at any moment."""

import os
import stat

import pytest

from fairconn.errors import OutputError
from fairconn.study.work import private_folder, scratch_folder
from tests.helpers import need

NOBODY = 65534


def test_a_new_work_folder_is_private(tmp_path):
    folder = private_folder(tmp_path / "work")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((tmp_path / "work").stat().st_mode) == 0o700


def test_a_shared_folder_gets_a_private_one_inside(tmp_path):
    tmp_path.chmod(0o1777)
    folder = private_folder(tmp_path)
    assert folder.parent == tmp_path
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_what_others_could_have_written_is_discarded(tmp_path):
    folder = private_folder(tmp_path)
    (folder / "edges.npy").touch()
    folder.chmod(0o777)
    assert list(private_folder(tmp_path).iterdir()) == []
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("inner", [False, True])
def test_another_users_folder_is_refused(tmp_path, inner):
    need(os.getuid() == 0, "only root can give a folder to another user")
    folder = private_folder(tmp_path / "work")
    os.chown(folder if inner else folder.parent, NOBODY, NOBODY)
    with pytest.raises(OutputError, match="belongs to another user"):
        private_folder(tmp_path / "work")


def test_a_link_in_its_place_is_refused(tmp_path):
    (tmp_path / f"fairconn-{os.getuid()}").symlink_to(tmp_path)
    with pytest.raises(OutputError, match="or is a link"):
        private_folder(tmp_path)


def test_each_command_has_a_scratch_folder_of_its_own(tmp_path):
    with scratch_folder(tmp_path) as first, scratch_folder(tmp_path) as second:
        assert first != second
        assert first.is_dir()
    assert not first.exists()
    assert not second.exists()
