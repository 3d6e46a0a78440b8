"""`fairconn-fetch`: fill the atlas cache, the one step that needs the network."""

from fairconn.cli.main import run_command
from fairconn.cli.parser import Parser
from fairconn.settings.participant import Parcels
lazy from fairconn.atlases.cache import cache_folder
lazy from fairconn.atlases.downloads import list_downloads
lazy from fairconn.atlases.fetching import fetch

_DEFAULT_SPACES = ["fsLR", "MNI152NLin6Asym", "MNI152NLin2009cAsym", "fsaverage5", "fsaverage6"]
_ALL_SPACES = [*_DEFAULT_SPACES, "fsaverage"]


def main(argv: list[str] | None = None) -> int:
    """Run the command on `argv`, or by default on the process's arguments, and return its exit code."""
    return run_command(lambda: _fetch(argv))


def _fetch(argv: list[str] | None) -> int:
    parser = Parser("fairconn-fetch", "Download atlases and meshes into FAIRCONN_CACHE (by default ~/.cache/fairconn).")
    parser.add_argument("--atlases", nargs="+", default=Parcels().atlases, metavar="NAME", help="Default: %(default)s.")
    parser.add_argument(
        "--spaces", nargs="+", default=_DEFAULT_SPACES, choices=_ALL_SPACES, help="Default: %(default)s."
    )
    values = parser.values(argv)

    downloads = list_downloads(values["atlases"], values["spaces"])
    for remote in fetch(downloads):
        print(remote.name, flush=True)
    print(f"{len(downloads)} files are ready in {cache_folder()}.")
    return 0
