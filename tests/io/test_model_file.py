"""Saved models: that they predict as cross-validation did, and that old files still open."""

import numpy as np
import pandas as pd
import pytest

from fairconn.errors import InputError
from fairconn.io import model_file
from fairconn.models import ConnectomeRegressor, cross_predict
from tests.helpers import ROOT
from tests.models.prediction.simulated import VARIANTS

FORMAT_1 = ROOT / "tests/stored/model-format-1.npz"


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_a_saved_model_predicts_as_its_fold_did(cohort, edges, tmp_path, variant):
    people = cohort.people
    confounds = people[["age", "sex"]]
    # Few people lack the first target and many lack the second, which is therefore fitted apart.
    y = people[["signal", "gap"]].mask(np.column_stack([people.index % 30 == 0, people.index % 3 == 0]))
    # Everybody who is tested has both, so that each of their predictions is in the table.
    y[120:] = people[["signal", "gap"]][120:]
    # A spline's knots and the lookalikes are found among everybody who is given.
    variant = variant | {"confound_shape": "linear", "lookalikes": "unrelated"}
    result = cross_predict(edges, y, confounds, own_folds=people.index >= 120, inner_folds=3, permutations=0, **variant)
    second_fold = result.predictions.query("fold == 2").pivot(index="participant_id", columns="target")

    fitted = ConnectomeRegressor(inner_folds=3, **variant).fit(edges[:120], y[:120], confounds[:120])
    saved = model_file.load_model(model_file.save_model(tmp_path / "model.npz", fitted.model_, cohort.regions))

    predicted = saved.model.predict(edges[120:], confounds[120:])
    observed = y[120:] - saved.model.confound_part(confounds[120:])
    tolerance = 0.3 if variant.get("model") == "svr" else 2e-3
    np.testing.assert_allclose(predicted, second_fold["predicted"][["signal", "gap"]], atol=tolerance)
    np.testing.assert_allclose(observed, second_fold["observed"][["signal", "gap"]], atol=1e-8)
    assert saved.regions == cohort.regions


def test_a_saved_model_keeps_its_splines_and_sketches(cohort, edges, tmp_path):
    people = cohort.people
    model = ConnectomeRegressor().fit(edges, people["signal"], people[["age", "sex"]]).model_

    saved, _, _ = model_file.load_model(model_file.save_model(tmp_path / "model.npz", model, cohort.regions))

    older = people.assign(age=people["age"] + 10)
    assert len(saved.coding.knots["age"]) == 5
    np.testing.assert_array_equal(saved.confound_part(older), model.confound_part(older))
    np.testing.assert_array_equal(saved.predict(edges, older), model.predict(edges, older))
    np.testing.assert_array_equal(saved.sketches.bits, model.sketches.bits)


def test_a_model_of_format_1_still_opens():
    model, regions, kind = model_file.load_model(FORMAT_1)
    edges = np.linspace(-1, 1, 56).reshape(2, 28)

    predicted = model.predict(edges, pd.DataFrame({"age": [25, 35], "sex": ["F", "M"]}))

    assert (len(regions), kind, model.targets) == (8, "pearson", ["signal"])
    np.testing.assert_allclose(predicted[:, 0], [-13.53792, -8.46362], atol=1e-4)


def test_a_file_that_is_cut_short_is_refused_by_name(tmp_path):
    path = tmp_path / "cut.npz"
    path.write_bytes(FORMAT_1.read_bytes()[:500])
    with pytest.raises(InputError, match=r"cut\.npz is not a fairconn model, or is damaged"):
        model_file.load_model(path)


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT", model_file.FORMAT + 1)
        path = model_file.save_model(tmp_path / "model.npz", *model_file.load_model(FORMAT_1))
    with pytest.raises(InputError, match="in a newer format"):
        model_file.load_model(path)
