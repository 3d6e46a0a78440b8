"""Phenotype tables, as people really save them.

`grids` reads a file's cells, `table` finds the table among them, `values` reads cells as numbers, and `joined` gives
each column for the people of a study. `packed` keeps a large table small, and `renaming` applies `--rename`.
"""

from fairconn.io.phenotypes.joined import PhenotypeTables, Visit

__all__ = ["PhenotypeTables", "Visit"]
