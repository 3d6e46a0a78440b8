"""How the layout of a text file is inferred."""

import numpy as np
import pytest

from fairconn.io.connectomes.arrays import read_array
from tests.io.helpers import refused

MATRIX = [[1.0, 0.2, 0.3], [0.2, 1.0, 0.4], [0.3, 0.4, 1.0]]
ABC = ("a", "b", "c")


def read(tmp_path, text):
    (tmp_path / "matrix.txt").write_text(text)
    return read_array(tmp_path / "matrix.txt")


@pytest.mark.parametrize(
    ("text", "names", "by_column"),
    [
        pytest.param("1,.2,.3\n.2,1,.4\n.3,.4,1\n", None, False, id="bare"),
        pytest.param("1,.2,.3,\n.2,1,.4,\n.3,.4,1,\n", None, False, id="delimiter ends each line"),
        pytest.param("0,1,2\n1,.2,.3\n.2,1,.4\n.3,.4,1\n", None, True, id="positions as header"),
        pytest.param("4,7,9\n1,.2,.3\n.2,1,.4\n.3,.4,1\n", ("4", "7", "9"), True, id="labels as header"),
        pytest.param("9,4,7\n1,.2,.3\n.2,1,.4\n.3,.4,1\n", ("9", "4", "7"), True, id="labels that do not rise"),
        pytest.param("4.0,7.0,9e0\n1,.2,.3\n.2,1,.4\n.3,.4,1\n", ("4", "7", "9"), True, id="labels as decimals"),
        pytest.param("1,.2,.3\n# note\n.2,1,.4\n.3,.4,1\n# end\n", None, False, id="later comments"),
        pytest.param("#a #b #c\n1 .2 .3\n.2 1 .4\n.3 .4 1\n", ABC, True, id="header in a comment"),
        pytest.param('"a" "b" "c"\n"a" 1 .2 .3\n"b" .2 1 .4\n"c" .3 .4 1\n', ABC, True, id="R's row names"),
        pytest.param("a,1,.2,.3\nb,.2,1,.4\nc,.3,.4,1\n", ABC, True, id="row names alone"),
        pytest.param(",a,b,c\nc,.3,.4,1\na,1,.2,.3\nb,.2,1,.4\n", ABC, True, id="rows in another order"),
        pytest.param("a,1;b;c\n1;0,2;0,3\n0,2;1;0,4\n0,3;0,4;1\n", ("a,1", "b", "c"), True, id="decimal commas"),
    ],
)
def test_each_layout_gives_the_same_matrix(tmp_path, text, names, by_column):
    array = read(tmp_path, text)
    np.testing.assert_array_equal(array.values, MATRIX)
    assert array.names == names
    assert array.by_column == by_column


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\n", "it is empty"),
        (".1,.2,.3\n.1,.2\n.1,.2,.3\n", "row 2 has 2 values and the last has 3"),
        ("a,b,c,d,e\n.1,.2,.3\n", "its first row has 5 cells and its last has 3"),
        (".1,.2,.3\nlost,.2,.3\n.1,.2,.3\n", "its first column has the text 'lost'"),
        (".1,.2,.3\n.1,lost,.3\n.1,.2,.3\n", "'lost'"),
    ],
)
def test_a_broken_table_is_refused_with_the_cause(tmp_path, text, cause):
    with refused(f"matrix.txt cannot be read as an array of numbers: .*{cause}"):
        read(tmp_path, text)
