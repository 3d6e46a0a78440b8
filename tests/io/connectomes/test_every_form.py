"""One cohort in every supported form gives the same edges or a refusal, and never other numbers."""

from contextlib import suppress

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from fairconn.errors import InputError
from fairconn.io.phenotypes import PhenotypeTables
from fairconn.settings.group import Phenotypes
from tests.io.connectomes.helpers import fisher_edges, load

N_PEOPLE = 8


def names_of(values):
    return [f"area{number}" for number in range(values.shape[1])]


def as_text(separator, **options):
    return lambda path, values: pd.DataFrame(values).to_csv(path, sep=separator, index=False, header=False, **options)


def with_names(path, values):
    pd.DataFrame(values, columns=names_of(values)).to_csv(path, sep="\t", index=False)


def with_codes(path, values):
    pd.DataFrame(values, columns=[f"{1000 - 7 * code}.0" for code in range(values.shape[1])]).to_csv(path, index=False)


def with_times(path, values):
    pd.DataFrame(values, 0.8 * np.arange(len(values)), names_of(values)).to_csv(path, index_label="time")


def with_row_names(path, values):
    pd.DataFrame(values, [f"area{row}" for row in range(len(values))], names_of(values)).to_csv(path)


def as_afni(path, values):
    np.savetxt(path, values, delimiter="\t", header="\t".join(names_of(values)), footer="end of the run")


def as_matlab(path, values):
    savemat(path, {"values": values})


def parcels_of(n_regions):
    models = [nb.cifti2.BrainModelAxis.from_surface([vertex], n_regions, "CortexLeft") for vertex in range(n_regions)]
    return nb.cifti2.ParcelsAxis.from_brain_models([(f"area{number}", model) for number, model in enumerate(models)])


def as_ptseries(path, values):
    nb.Cifti2Image(values, (nb.cifti2.SeriesAxis(0, 1, len(values)), parcels_of(values.shape[1]))).to_filename(path)


def as_pconn(path, values):
    nb.Cifti2Image(values, tuple(map(parcels_of, values.shape))).to_filename(path)


def matrix_of(series):
    return np.corrcoef(series.T)


def triangle_of(indices, offset, transform=np.asarray):
    return lambda series: transform(matrix_of(series)[indices(series.shape[1], offset)])


WITHOUT_HEADER = {
    "npy": np.save,
    "mat": as_matlab,
    "txt": np.savetxt,
    "comma.csv": as_text(","),
    "European.csv": as_text(";", decimal=","),
}
WITH_HEADER = {"names.tsv": with_names, "codes.csv": with_codes, "afni.1D": as_afni}
SERIES_WRITERS = WITHOUT_HEADER | WITH_HEADER | {"times.csv": with_times, "ptseries.nii": as_ptseries}
MATRIX_WRITERS = WITHOUT_HEADER | WITH_HEADER | {"rows.csv": with_row_names, "pconn.nii": as_pconn}
VECTOR_WRITERS = {ending: WITHOUT_HEADER[ending] for ending in ("npy", "mat", "txt")}
# What a file holds, the ways to write that, what the user must state, and what they may have to.
CONTENTS = {
    "series": (np.asarray, SERIES_WRITERS, {}, {"timeseries_layout": "frames-by-regions"}),
    "transposed series": (np.transpose, WITHOUT_HEADER, {}, {"timeseries_layout": "regions-by-frames"}),
    "matrix": (matrix_of, MATRIX_WRITERS, {}, {}),
    "half a matrix": (lambda series: np.tril(matrix_of(series), -1), WITHOUT_HEADER, {}, {}),
    "upper vector": (triangle_of(np.triu_indices, 1), VECTOR_WRITERS, {}, {"triangle": "upper"}),
    "lower vector": (triangle_of(np.tril_indices, -1), VECTOR_WRITERS, {}, {"triangle": "lower"}),
    "vector with diagonal": (triangle_of(np.tril_indices, 0), VECTOR_WRITERS, {}, {"triangle": "lower"}),
    "UK Biobank's vector": (
        triangle_of(np.tril_indices, -1, np.arctanh),
        VECTOR_WRITERS,
        {"matrix_values": "z"},
        {"triangle": "lower"},
    ),
}
FORMS = [(content, ending) for content, (_, writers, _, _) in CONTENTS.items() for ending in writers]


@st.composite
def cohorts(draw):
    """Each person's series: all of one length, nearly so, or of clearly different lengths."""
    n_regions = draw(st.integers(6, 14))
    lengths = 40 + draw(st.sampled_from([0, 1, 12])) * (np.arange(N_PEOPLE) % 3)
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    mixing = rng.standard_normal((3, n_regions))
    return [rng.standard_normal((n, 3)) @ mixing + rng.standard_normal((n, n_regions)) for n in lengths]


def write_cohort(folder, cohort, content, ending):
    """Write a file for each person, and give their paths and the settings that must be stated."""
    convert, writers, stated, _ = CONTENTS[content]
    paths = [folder / f"{person}.{ending}" for person in range(1, N_PEOPLE + 1)]
    for path, series in zip(paths, cohort, strict=True):
        writers[ending](path, convert(series))
    key = "timeseries" if "series" in content else "connectomes"
    return paths, stated | {key: folder / f"{{participant}}.{ending}"}


def assert_clean(edges, cohort):
    np.testing.assert_allclose(edges, [fisher_edges(series) for series in cohort], atol=1e-4)


@pytest.mark.parametrize(("content", "ending"), FORMS)
@settings(max_examples=4)
@given(cohort=cohorts())
def test_a_whole_cohort_is_read_or_asked_about(tmp_path_factory, content, ending, cohort):
    folder = tmp_path_factory.mktemp("cohort")
    _, stated = write_cohort(folder, cohort, content, ending)
    answer = CONTENTS[content][3]

    try:
        edges = load(folder, **stated).edges
    except InputError as question:
        assert [name for name in answer if name in str(question)], question
        edges = load(folder, **stated, **answer).edges

    assert_clean(edges, cohort)


@pytest.mark.parametrize(("content", "ending"), FORMS)
@pytest.mark.parametrize("damage", ["a lost region", "an empty file", "a web page", "a file cut short"])
@settings(max_examples=3)
@given(cohort=cohorts(), person=st.integers(0, N_PEOPLE - 1))
def test_one_damaged_file_changes_nobodys_edges(tmp_path_factory, content, ending, damage, cohort, person):
    folder = tmp_path_factory.mktemp("cohort")
    written = list(cohort)
    if damage == "a lost region":
        written[person] = np.delete(cohort[person], 2, axis=1)
    paths, stated = write_cohort(folder, written, content, ending)
    whole = paths[person].read_bytes()
    damaged = {
        "an empty file": b"",
        "a web page": b"<html>Not found</html>",
        "a file cut short": whole[: len(whole) // 2],
    }
    paths[person].write_bytes(damaged.get(damage, whole))

    with suppress(InputError):
        edges = load(folder, **stated).edges
        # A series that is cut at the end of a line is a shorter scan, which nothing tells from a whole one.
        assert (damage, content) == ("a file cut short", "series")
        assert_clean(np.delete(edges, person, axis=0), cohort[:person] + cohort[person + 1 :])


@pytest.mark.parametrize("content", ["matrix", "upper vector", "lower vector", "vector with diagonal"])
@pytest.mark.parametrize("ending", ["npy", "mat"])
@settings(max_examples=4)
@given(cohort=cohorts(), people_last=st.booleans())
def test_a_stack_is_read_or_refused(tmp_path_factory, content, ending, cohort, people_last):
    folder = tmp_path_factory.mktemp("cohort")
    convert, writers, _, answer = CONTENTS[content]
    stack = np.stack([convert(series) for series in cohort], axis=-1 if people_last else 0)
    writers[ending](folder / f"stack.{ending}", stack)
    (folder / "participants.tsv").write_text(
        "participant_id\tage\n" + "".join(f"{n + 1}\t9\n" for n in range(N_PEOPLE))
    )
    tables = PhenotypeTables(folder, Phenotypes())

    if stack.shape == (N_PEOPLE,) * stack.ndim:
        with pytest.raises(InputError, match="nothing shows who is who"):
            load(folder, tables=tables.tables, connectomes=folder / f"stack.{ending}")
    else:
        assert_clean(load(folder, tables=tables.tables, connectomes=folder / f"stack.{ending}", **answer).edges, cohort)
