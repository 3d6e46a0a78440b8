"""The workflow from one image to its matrices."""

import pandas as pd
import pytest

from fairconn.errors import UsageError
from fairconn.pipelines.stages import init_connectome_wf
from tests.helpers import every, matrix, one, read_tsv
from tests.study.participant.small_study import SmallStudy

SCAN = "sub-01_task-rest"


@pytest.fixture
def small(tmp_path):
    return SmallStudy(tmp_path, people=["01"], scan_names=["task-rest"])


def run_embedded(small, plugin="Linear"):
    workflow = init_connectome_wf(atlases=small.atlas_a)
    workflow.inputs.inputnode.bold_files = small.image(SCAN)
    workflow.inputs.inputnode.confounds_files = small.confounds(SCAN)
    workflow.base_dir = small.folder / "base"
    workflow.config["execution"] = {"crashdump_dir": str(small.folder), "poll_sleep_duration": 0.01}
    workflow.run(plugin, plugin_args={"n_procs": 2})
    return read_tsv(one(small.folder / "base", "pearson0.tsv"), index_col=0)


def assert_as_the_command(small, embedded):
    small.process("--overwrite")
    pd.testing.assert_frame_equal(embedded, matrix(small.out), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("write_dense", True),
        ("smoothing", 4),
        ("min_time", 100),
        ("combine_sessions", True),
        ("file_format", "nifti"),
        ("hcp_variant", "fix"),
        ("bids_filter_file", "filter.json"),
        ("task_id", "rest"),
    ],
)
def test_a_setting_beyond_one_run_is_refused(name, value):
    with pytest.raises(UsageError, match=f"`{name}` has no effect in `init_connectome_wf`"):
        init_connectome_wf(**{name: value})


def test_a_preset_may_hold_such_settings():
    assert init_connectome_wf(preset="li-hcp").get_node("censor").inputs.censoring.fd_thresh == 0.2


def test_a_misspelt_setting_is_named():
    with pytest.raises(UsageError, match="Did you mean 'fd_thresh'"):
        init_connectome_wf(fd_tresh=0.2)


@pytest.mark.slow
def test_the_cache_is_used_until_a_small_input_is_edited(small):
    run_embedded(small)
    series_file = one(small.folder / "base", "series0.npz")
    written = series_file.stat().st_mtime_ns
    run_embedded(small)
    assert series_file.stat().st_mtime_ns == written

    small.edit_atlas_a()
    assert_as_the_command(small, run_embedded(small))
    small.edit_confounds_unseen(SCAN)
    assert_as_the_command(small, run_embedded(small))
    one(small.root, "*bold.json").write_text('{"RepetitionTime": 1.5}')
    assert_as_the_command(small, run_embedded(small))


@pytest.mark.slow
@pytest.mark.parametrize("plugin", ["Linear", "MultiProc"])
@pytest.mark.parametrize("purged", ["series0.npz", "outliers.tsv", "timeseries0.tsv"])
def test_a_partly_deleted_work_folder_is_rebuilt(small, plugin, purged):
    run_embedded(small)
    for path in [*every(small.folder / "base", purged), *every(small.folder / "base", "pearson0.tsv")]:
        path.unlink()
    assert_as_the_command(small, run_embedded(small, plugin))
