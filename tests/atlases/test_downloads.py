"""Which files are downloaded, and `fairconn-fetch` against a local server."""

import functools
import http.server
import shutil
import threading

import pytest

from fairconn.atlases import FAMILIES
from fairconn.atlases.downloads import list_downloads
from fairconn.atlases.family import MNI_SPACES
from fairconn.atlases.meshes import MESH_SIZES
from tests.helpers import fairconn


@pytest.fixture
def mirror(data, real_atlases):
    """The address of a server that holds a filled cache."""
    shutil.copytree(data / "templateflow", real_atlases / "templateflow", copy_function=shutil.copyfile)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=real_atlases)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.slow
def test_fetch_fills_the_cache_from_a_server(mirror, real_atlases, tmp_path):
    cache = tmp_path / "new"
    env = {"FAIRCONN_MIRROR": mirror, "FAIRCONN_CACHE": cache, "TEMPLATEFLOW_HOME": tmp_path}
    fairconn("--spaces", "fsLR", "MNI152NLin6Asym", command="fairconn-fetch", env=env)
    assert "Could not download" in fairconn("--spaces", "fsaverage6", command="fairconn-fetch", env=env, code=66)

    fetched = [path for path in cache.rglob("*") if path.is_file()]
    assert len(fetched) == 8
    for path in fetched:
        assert path.read_bytes() == (real_atlases / path.relative_to(cache)).read_bytes()


def test_every_templateflow_name_exists_upstream(data):
    names = [name for family in FAMILIES for name in family.names]
    downloads = list_downloads(names, [*MNI_SPACES, *MESH_SIZES])
    needed = {remote.name for remote in downloads if remote.server == "templateflow"}
    upstream = set((data / "listings/templateflow-25.1.2-skeleton.txt").read_text().split())
    assert needed
    assert needed <= upstream
