"""Filling the atlas cache. This is the only module that opens a connection."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from functools import cached_property
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import pooch
lazy from templateflow import TemplateFlowClient

from fairconn.atlases.cache import Remote
from fairconn.atlases.sources import check_content, server_url
from fairconn.errors import InputError, MissingInputError
from fairconn.io.environment import environment_variable
from fairconn.io.files import atomic

# The wait before each attempt, in seconds.
_WAITS = (0, 1, 3)
_TIMEOUT_SECONDS = 30
_READABLE_FILE = 0o644
# The client's word for each entity in a file's name, where it has another.
_CLIENT_ENTITIES = {"tpl": "template", "res": "resolution", "den": "density", "seg": "segmentation"}


def fetch(remotes: Sequence[Remote]) -> Iterator[Remote]:
    """Put a sound copy of each file into our cache, and yield it once it is there.

    A sound copy in TemplateFlow's folder spares the download. A copy of ours that is not sound is replaced.
    """
    pooch.get_logger().setLevel("WARNING")
    with TemporaryDirectory() as scratch:
        downloader = _Downloader(Path(scratch))
        for remote in remotes:
            sound_copies = (path for path in remote.copies() if _is_sound(remote, path))
            source = next(sound_copies, None) or downloader.download(remote)
            if source != remote.cached:
                with atomic(remote.cached) as unfinished:
                    shutil.copyfile(source, unfinished)
                    unfinished.chmod(_READABLE_FILE)
            yield remote


def _is_sound(remote: Remote, path: Path) -> bool:
    try:
        check_content(remote, path)
    except InputError:
        return False
    return True


class _Downloader:
    """Downloads into a scratch folder, so that nothing unchecked reaches a cache."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch

    def download(self, remote: Remote) -> Path:
        url = f"{server_url(remote.server, remote.name)}/{remote.name}"
        for wait in _WAITS:
            time.sleep(wait)
            try:
                path = self._from_templateflow(remote) if remote.server == "templateflow" else self._from_url(url)
            except (OSError, RuntimeError) as error:  # the client raises the second for an HTTP status
                cause = str(error)
                continue
            if _is_sound(remote, path):
                return path
            path.write_bytes(b"")  # the client downloads an empty file again
            cause = "what came is not that file; a proxy may have sent a page of its own"
        raise MissingInputError(
            f"Could not download {url} in {len(_WAITS)} attempts ({cause}). Run this where the network is open, or "
            "set FAIRCONN_MIRROR to a server with a copy of a filled cache."
        )

    def _from_url(self, url: str) -> Path:
        path = self.scratch / url.rpartition("/")[2]
        path.unlink(missing_ok=True)  # pooch would take it for a finished download
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
        return Path(pooch.retrieve(url, known_hash=None, fname=path.name, path=path.parent, downloader=downloader))

    @cached_property
    def _client(self) -> TemplateFlowClient:
        root = self.scratch / "templateflow"
        # On import, the client fills its home with placeholders. The user's own may be read-only.
        with environment_variable("TEMPLATEFLOW_HOME", str(root)):
            return TemplateFlowClient(
                root, s3_root=server_url("templateflow"), use_datalad=False, autoupdate=False, timeout=_TIMEOUT_SECONDS
            )

    def _from_templateflow(self, remote: Remote) -> Path:
        *pairs, ending = Path(remote.name).name.split("_")
        suffix, _, extension = ending.partition(".")
        query = {_CLIENT_ENTITIES.get(key, key): label for key, label in (pair.split("-") for pair in pairs)}
        # None asks for the files without an entity, so that their variants are not downloaded too.
        absent = dict.fromkeys(["space", "desc"])
        path = self.scratch / "templateflow" / remote.name
        try:
            with redirect_stderr(StringIO()):  # the client draws a bar for every file
                self._client.get(**absent | query, suffix=suffix, extension=extension)
        except OSError, RuntimeError:
            if path.exists():
                path.write_bytes(b"")  # the client would take half a file for a finished download
            raise
        if not path.exists():
            raise MissingInputError(f"TemplateFlow no longer lists {remote.name}. Upgrade fairconn.")
        return path
