"""Which files are downloaded, and `fairconn-fetch` against a local server."""

import functools
import http.server
import shutil
import stat
import threading

import pytest

from fairconn.atlases import FAMILIES, fetching
from fairconn.atlases.cache import Remote
from fairconn.atlases.downloads import list_downloads
from fairconn.atlases.family import MNI_SPACES
from fairconn.atlases.meshes import MESH_SIZES
from tests.helpers import fairconn
from tests.io.helpers import refused

TIAN_NAMES = "Tian_Subcortex_S1_3T_label.txt"
DLABEL = "cbig/HCP/fslr32k/cifti/Schaefer2018_400Parcels_17Networks_order.dlabel.nii"
PAGE = b"<html><body>Please sign in to the proxy.</body></html>"


class Mirror(http.server.SimpleHTTPRequestHandler):
    """Serves a filled cache, after the server's `n_outages` first requests."""

    def do_GET(self):
        self.server.n_outages -= 1
        if self.server.n_outages >= 0:
            self.send_error(503)
        else:
            super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(data, real_atlases, tmp_path, monkeypatch):
    """A server that holds the real atlases, and from which an empty cache is filled."""
    shutil.copytree(data / "templateflow", real_atlases / "templateflow", copy_function=shutil.copyfile)
    handler = functools.partial(Mirror, directory=real_atlases)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.n_outages = 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("FAIRCONN_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("FAIRCONN_CACHE", str(tmp_path / "new"))
        monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "none"))
        monkeypatch.setattr(fetching, "_WAITS", (0, 0, 0))
        yield server
        server.shutdown()


def fetch_one(path):
    (remote,) = fetching.fetch([Remote(*path.split("/", 1))])
    return remote.cached


@pytest.mark.slow
def test_fetch_fills_the_cache_from_a_server(mirror, real_atlases, tmp_path):
    mirror.n_outages = 2
    fairconn("--spaces", "fsLR", "MNI152NLin6Asym", command="fairconn-fetch", umask=0o077)

    fetched = [path for path in (tmp_path / "new").rglob("*") if path.is_file()]
    assert len(fetched) == 8
    for path in fetched:
        assert path.read_bytes() == (real_atlases / path.relative_to(tmp_path / "new")).read_bytes()
        assert path.stat().st_mode & stat.S_IROTH
    assert not (tmp_path / "none").exists()


def test_a_download_is_tried_again_and_its_status_is_named(mirror):
    mirror.n_outages = 3
    with refused("503"):
        fetch_one(f"tian/{TIAN_NAMES}")
    mirror.n_outages = 2
    assert fetch_one(f"tian/{TIAN_NAMES}").exists()
    with refused("404"):
        fetch_one("tian/Tian_Subcortex_S9_3T_label.txt")


@pytest.mark.parametrize(
    "path",
    [
        DLABEL,
        DLABEL.replace("400", "100"),
        "cbig/FreeSurfer5.3/fsaverage5/label/lh.Schaefer2018_100Parcels_7Networks_order.annot",
        "tian/Tian_Subcortex_S1_3T_1mm.nii.gz",
        f"tian/{TIAN_NAMES}",
        pytest.param("templateflow/tpl-fsLR/tpl-fsLR_den-32k_hemi-L_midthickness.surf.gii", marks=pytest.mark.slow),
    ],
)
def test_a_proxys_page_is_never_kept(mirror, real_atlases, tmp_path, path):
    content = (real_atlases / path).read_bytes()
    (real_atlases / path).write_bytes(PAGE)
    with refused("is not that file"):
        fetch_one(path)
    assert not (tmp_path / "new").exists()

    (real_atlases / path).write_bytes(content)
    (tmp_path / "new" / path).parent.mkdir(parents=True)
    (tmp_path / "new" / path).write_bytes(PAGE)
    assert fetch_one(path).read_bytes() == content


def test_a_sound_atlas_with_another_checksum_is_refused(mirror, real_atlases):
    shutil.copyfile(real_atlases / DLABEL.replace("400", "100"), real_atlases / DLABEL)
    with refused("is not that file"):
        fetch_one(DLABEL)


def test_templateflows_own_copy_is_copied_into_the_cache(mirror, data, monkeypatch):
    mirror.n_outages = 100
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(data / "templateflow"))
    name = "tpl-fsLR/tpl-fsLR_den-32k_hemi-L_midthickness.surf.gii"
    assert fetch_one(f"templateflow/{name}").read_bytes() == (data / "templateflow" / name).read_bytes()


@pytest.mark.slow
def test_the_client_asks_for_each_templateflow_file_and_no_other(tmp_path, monkeypatch):
    names = [name for family in FAMILIES for name in family.names]
    remotes = [
        remote for remote in list_downloads(names, [*MNI_SPACES, *MESH_SIZES]) if remote.server == "templateflow"
    ]
    listed = []
    downloader = fetching._Downloader(tmp_path)
    client = downloader._client
    monkeypatch.setattr(client, "get", lambda **query: listed.extend(client.ls(**query)))

    assert [downloader._from_templateflow(remote) for remote in remotes] == listed


def test_every_templateflow_name_exists_upstream(data):
    names = [name for family in FAMILIES for name in family.names]
    downloads = list_downloads(names, [*MNI_SPACES, *MESH_SIZES])
    needed = {remote.name for remote in downloads if remote.server == "templateflow"}
    upstream = set((data / "listings/templateflow-25.1.2-skeleton.txt").read_text().split())
    assert needed
    assert needed <= upstream
