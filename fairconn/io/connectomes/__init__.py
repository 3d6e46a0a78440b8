"""A cohort's connectomes, from our participant level or from other tools.

A `Finder` turns the settings into a `Source`, which lists the files. A `Reader` then reads each file as edges.
"""

from fairconn.io.connectomes.finder import Finder

__all__ = ["Finder"]
