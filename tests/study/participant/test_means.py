"""How runs become a participant's mean."""

import json

import numpy as np
import pytest

from tests import scans
from tests.helpers import every, matrix, one, read_tsv
from tests.scans import LABELS, make_run, save_run


def test_sessions_are_pooled_only_on_request(root, process):
    (root / "sub-01/ses-0/anat").mkdir(parents=True)
    for session in (1, 2):
        save_run(root, *make_run(session), f"sub-01_ses-{session}_task-rest")
    apart = [read_tsv(path, index_col=0) for path in every(process()[0], "*desc-mean_relmat.tsv")]
    np.testing.assert_allclose(matrix(process("--session-id", "ses-2")[0]), apart[1])
    pooled = matrix(process("--combine-sessions")[0]).iloc[0, 1]
    assert pooled == pytest.approx(
        np.tanh(np.mean([np.arctanh(session_mean.iloc[0, 1]) for session_mean in apart])), abs=1e-6
    )


def test_a_bad_run_is_a_recorded_result(root, process):
    save_run(root, *make_run(), "sub-01_task-rest_run-1")
    save_run(root, *make_run(spikes=range(2, 180, 4)), "sub-01_task-rest_run-2")
    out, printed = process()
    np.testing.assert_allclose(matrix(out), matrix(out, "*run-1*relmat.tsv"))
    assert "% of frames censored" in printed
    assert json.loads(one(out, "*run-2*outliers.json").read_text())["Excluded"]
    out, printed = process("--min-time", 400)
    assert "384 s kept" in printed
    assert not every(out, "*desc-mean_relmat.tsv")


def test_runs_weigh_equally_whatever_their_scale(root, process):
    for direction, seed, scale in (("LR", 1, 1), ("RL", 2, 10)):
        bold, confounds = make_run(seed)
        save_run(root, bold * scale, confounds, f"sub-01_task-rest_dir-{direction}")
    out, _ = process("--atlases", scans.save_volume(root.parent / "numbered.nii.gz", LABELS))
    runs = [np.arctanh(read_tsv(path, index_col=0).iloc[0, 1:]) for path in every(out, "*dir-*relmat.tsv")]
    np.testing.assert_allclose(matrix(out).iloc[0, 1:], np.tanh(sum(runs) / 2), atol=1e-6)
    sidecar = one(out, "*desc-mean_relmat.json")
    assert "dir-" not in sidecar.name
    assert len(json.loads(sidecar.read_text())["Sources"]) == 2
