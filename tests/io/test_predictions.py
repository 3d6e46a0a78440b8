"""Another model's predictions, as people save them."""

from fairconn.io.predictions import read_ready_made
from fairconn.settings.group import Phenotypes
from tests.io.helpers import refused

TABLE = "participant_id,target,observed,predicted\n1,signal,1.5,1\n2,SIGNAL,2.5,2\n3,Signal ,3.5,3\n"


def read(tmp_path, text):
    (tmp_path / "theirs.csv").write_text(text)
    return read_ready_made(tmp_path / "theirs.csv", Phenotypes(), ())


def test_a_target_is_one_in_any_letter_case(tmp_path):
    assert read(tmp_path, TABLE)["target"].tolist() == ["signal"] * 3


def test_a_row_of_totals_is_refused_by_its_line(tmp_path):
    with refused("names no target for 'Total', on line 5"):
        read(tmp_path, TABLE + "Total,,7.5,6\n")
