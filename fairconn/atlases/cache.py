"""Where outside files are kept. Only `fetch` opens a connection."""

import os
from dataclasses import dataclass
from pathlib import Path

from fairconn.errors import MissingInputError

SERVERS = {
    "templateflow": "https://templateflow.s3.amazonaws.com",
    "cbig": "https://raw.githubusercontent.com/ThomasYeoLab/CBIG/v0.14.3-Update_Yeo2011_Schaefer2018_labelname"
    "/stable_projects/brain_parcellation/Schaefer2018_LocalGlobal/Parcellations",
    "tian": "https://raw.githubusercontent.com/yetianmed/subcortex/master/Group-Parcellation/3T/Subcortex-Only",
}


def cache_folder() -> Path:
    return Path(os.environ.get("FAIRCONN_CACHE") or Path.home() / ".cache" / "fairconn")


@dataclass(frozen=True)
class Remote:
    server: str
    name: str

    @property
    def cached(self) -> Path:
        return cache_folder() / self.server / self.name

    def find(self) -> Path | None:
        """Our copy, or TemplateFlow's. Its empty placeholders count as missing."""
        places = [self.cached]
        if self.server == "templateflow":
            home = os.environ.get("TEMPLATEFLOW_HOME") or Path.home() / ".cache" / "templateflow"
            places.insert(0, Path(home, self.name))
        return next((path for path in places if os.access(path, os.R_OK) and path.stat().st_size), None)

    def require(self, remedy: str) -> Path:
        if (path := self.find()) is None:
            raise MissingInputError(f"{self.name} is not in the atlas cache ({cache_folder()}) or is empty. {remedy}")
        return path

    def fetch(self) -> None:
        """Download unless present. FAIRCONN_MIRROR names a server that holds a copy of a filled cache."""
        if self.find():
            return
        import pooch

        mirror = os.environ.get("FAIRCONN_MIRROR")
        url = f"{mirror.rstrip('/')}/{self.server}/{self.name}" if mirror else f"{SERVERS[self.server]}/{self.name}"
        pooch.get_logger().setLevel("WARNING")
        try:
            self.cached.unlink(missing_ok=True)
            pooch.retrieve(url, None, self.cached.name, self.cached.parent)
        except OSError as error:
            raise MissingInputError(
                f"Could not download {url} to {self.cached.parent} ({type(error).__name__}). Run this where the "
                "network is open, with FAIRCONN_CACHE set to a writable folder."
            ) from None


def templateflow(template: str, ending: str) -> Remote:
    return Remote("templateflow", f"tpl-{template}/tpl-{template}_{ending}")
