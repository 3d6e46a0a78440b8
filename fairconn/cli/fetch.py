"""`fairconn-fetch`: fill the atlas cache, the one step that needs the network."""

from fairconn.cli.main import run_command
from fairconn.cli.parser import Parser
from fairconn.errors import UsageError
from fairconn.settings.participant import Parcels

_SPACES = ["fsLR", "MNI152NLin6Asym", "MNI152NLin2009cAsym", "fsaverage5", "fsaverage6"]


def main(argv: list[str] | None = None) -> int:
    return run_command(lambda: _fetch(argv))


def _fetch(argv: list[str] | None) -> int:
    parser = Parser("fairconn-fetch", "Download atlases and meshes into FAIRCONN_CACHE (by default ~/.cache/fairconn).")
    parser.add_argument("--atlases", nargs="+", default=Parcels().atlases, metavar="NAME", help="Default: %(default)s.")
    parser.add_argument(
        "--spaces", nargs="+", default=_SPACES, choices=[*_SPACES, "fsaverage"], help="Default: %(default)s."
    )
    values = parser.values(argv)

    from fairconn import atlases
    from fairconn.atlases.cache import cache_folder
    from fairconn.atlases.meshes import MESH_SIZES, mesh_files

    if any(map(atlases.is_file, values["atlases"])):
        raise UsageError("An atlas file needs no download. Give the names of built-in atlases.")
    layers = {name for atlas in values["atlases"] for name in atlases.layer_names(atlas)} - {atlases.OWN_ASEG}
    needed = [
        remote for name in sorted(layers) for space in values["spaces"] for remote in atlases.remotes(name, space) or ()
    ]
    for size in (MESH_SIZES[space] for space in values["spaces"] if space in MESH_SIZES):
        needed += [remote for side in "LR" for inflated in (False, True) for remote in mesh_files(size, side, inflated)]
    for remote in dict.fromkeys(needed):
        print(remote.name, flush=True)
        remote.fetch()
    print(f"{len(set(needed))} files are ready, in {cache_folder()} or TemplateFlow's folder.")
    return 0
