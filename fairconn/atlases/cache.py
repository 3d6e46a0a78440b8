"""Where outside files are kept. Only `Remote.fetch` opens a connection."""

import os
from dataclasses import dataclass
from pathlib import Path

lazy import pooch

from fairconn.errors import MissingInputError
from fairconn.io.unreadable import require_readable

SERVERS = {
    "templateflow": "https://templateflow.s3.amazonaws.com",
    "cbig": "https://raw.githubusercontent.com/ThomasYeoLab/CBIG/v0.14.3-Update_Yeo2011_Schaefer2018_labelname"
    "/stable_projects/brain_parcellation/Schaefer2018_LocalGlobal/Parcellations",
    "tian": "https://raw.githubusercontent.com/yetianmed/subcortex/master/Group-Parcellation/3T/Subcortex-Only",
}


def cache_folder() -> Path:
    """Give the folder of our downloads: FAIRCONN_CACHE, or by default ~/.cache/fairconn."""
    return Path(os.environ.get("FAIRCONN_CACHE") or Path.home() / ".cache" / "fairconn")


def _templateflow_folder() -> Path:
    return Path(os.environ.get("TEMPLATEFLOW_HOME") or Path.home() / ".cache" / "templateflow")


@dataclass(frozen=True)
class Remote:
    """A file that can be downloaded.

    Attributes
    ----------
    server : str
        A key of `SERVERS`.
    name : str
        The file's path on that server.
    """

    server: str
    name: str

    @property
    def cached(self) -> Path:
        """Where our copy belongs, whether or not it is there."""
        return cache_folder() / self.server / self.name

    @property
    def url(self) -> str:
        """The address to download from. FAIRCONN_MIRROR names a server that holds a copy of a filled cache."""
        mirror = os.environ.get("FAIRCONN_MIRROR")
        if mirror:
            return f"{mirror.rstrip('/')}/{self.server}/{self.name}"
        return f"{SERVERS[self.server]}/{self.name}"

    def find(self) -> Path | None:
        """Find TemplateFlow's copy, or else ours. TemplateFlow's empty placeholders count as missing."""
        places = [self.cached]
        if self.server == "templateflow":
            places.insert(0, _templateflow_folder() / self.name)
        for path in places:
            if os.access(path, os.R_OK) and path.stat().st_size > 0:
                return path
        return None

    def require(self, remedy: str) -> Path:
        """Find a copy, or stop with a message that ends in `remedy`."""
        path = self.find()
        if path is not None:
            return path
        if os.access(self.cached, os.F_OK):
            require_readable(self.cached)
        raise MissingInputError(f"{self.name} is not in the atlas cache ({cache_folder()}) or is empty. {remedy}")

    def fetch(self) -> None:
        """Download the file, unless there is a copy."""
        if self.find():
            return
        pooch.get_logger().setLevel("WARNING")
        try:
            self.cached.unlink(missing_ok=True)  # pooch would take an empty file for a finished download
            pooch.retrieve(self.url, known_hash=None, fname=self.cached.name, path=self.cached.parent)
        except OSError as error:
            raise MissingInputError(
                f"Could not download {self.url} to {self.cached.parent} ({type(error).__name__}). Run this where the "
                "network is open, with FAIRCONN_CACHE set to a writable folder."
            ) from None


def templateflow(template: str, ending: str) -> Remote:
    """Name a TemplateFlow file by its template, and by what follows `tpl-<template>_` in its name."""
    return Remote("templateflow", f"tpl-{template}/tpl-{template}_{ending}")
