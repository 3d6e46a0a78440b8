"""A clean table of three people, and reading a table from its text."""

from fairconn.io.phenotypes import PhenotypeTables, Visit
from fairconn.settings.group import Phenotypes

CLEAN = "participant_id,score,site\nsub-01,1.5,NA\nsub-02,-20.25,Rome\nsub-03,,Rome\n"
VISITS = [Visit("1"), Visit("2"), Visit("3")]


def load(folder, content, **settings):
    """Save text or bytes as table.csv, and read it as a study's only table."""
    path = folder / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return PhenotypeTables(folder, Phenotypes(phenotypes=[path], **settings))
