"""Where outside files are kept. Nothing here opens a connection."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

lazy from platformdirs import user_cache_dir

from fairconn.errors import MissingInputError
from fairconn.io.unreadable import require_readable


def cache_folder() -> Path:
    """Give the folder of our downloads: FAIRCONN_CACHE, or by default ~/.cache/fairconn."""
    return Path(os.environ.get("FAIRCONN_CACHE") or Path.home() / ".cache" / "fairconn")


def _templateflow_folder() -> Path:
    """Give TemplateFlow's own folder, as its client would. Importing the client writes there, so a study never does."""
    return Path(os.environ.get("TEMPLATEFLOW_HOME") or user_cache_dir("templateflow"))


@dataclass(frozen=True)
class Remote:
    """A file that can be downloaded.

    Attributes
    ----------
    server : str
        "templateflow", "cbig" or "tian".
    name : str
        The file's path on that server.
    """

    server: str
    name: str

    @property
    def cached(self) -> Path:
        """Where our copy belongs, whether or not it is there."""
        return cache_folder() / self.server / self.name

    def copies(self) -> Iterator[Path]:
        """Yield our copy and then TemplateFlow's, if they are there. Its empty placeholders count as missing."""
        if _has_content(self.cached):
            yield self.cached
        if self.server == "templateflow" and _has_content(_templateflow_folder() / self.name):
            yield _templateflow_folder() / self.name

    def find(self) -> Path | None:
        """Find the first of the `copies`."""
        return next(self.copies(), None)

    def require(self, remedy: str) -> Path:
        """Find a copy, or stop with a message that ends in `remedy`."""
        path = self.find()
        if path is not None:
            return path
        if os.access(self.cached, os.F_OK):
            require_readable(self.cached)
        raise MissingInputError(f"{self.name} is not in the atlas cache ({cache_folder()}) or is empty. {remedy}")


def _has_content(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.stat().st_size > 0


def templateflow(template: str, ending: str) -> Remote:
    """Name a TemplateFlow file by its template, and by what follows `tpl-<template>_` in its name."""
    return Remote("templateflow", f"tpl-{template}/tpl-{template}_{ending}")
