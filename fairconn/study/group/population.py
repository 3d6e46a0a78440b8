"""A real cohort's connectomes, sites and families, read as a population for the validation."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fairconn.errors import InputError, MissingInputError
from fairconn.io.connectomes import Finder
from fairconn.io.edge_files import map_edges
from fairconn.io.phenotypes import PhenotypeTables
from fairconn.models.confounds import codes_of
from fairconn.models.design import relate
from fairconn.models.prediction.features import prepare_features
from fairconn.settings.group_level import GroupSettings
from fairconn.simulation.population import Population
from fairconn.study.group.edges import find_rows, list_source, read_edges
from fairconn.study.group.people import read_study_cohort

LEAST_PEOPLE = 100
# The scenarios need no more, and every worker holds a copy.
_MOST_PEOPLE = 2000


def read_population(input_dir: Path, values: Mapping[str, Any], scratch: Path, cpus: int) -> Population:
    """Read a cohort as the group level does, but without targets.

    Parameters
    ----------
    input_dir : Path
        The group level's INPUT.
    values : mapping
        The group level's settings that say where the data are, and which columns are confounds, sites and families.
    scratch : Path
        A folder for the edges while they are read.
    cpus : int
    """
    if not input_dir.is_dir():
        raise MissingInputError(f"{input_dir} is not a folder. Give the folder that holds the data.")
    settings = GroupSettings.from_values(values)
    tables = PhenotypeTables(input_dir, settings.phenotypes, settings.selection.session_label)
    source = Finder(input_dir, input_dir, settings.selection, tables.spellings, tables.tables).find(settings.sources)
    cohort = read_study_cohort([source], tables, settings)
    if len(cohort) < LEAST_PEOPLE:
        raise InputError(
            f"The cohort has {len(cohort)} people, and the scenarios need {LEAST_PEOPLE}. Give a larger one."
        )

    sites = codes_of(cohort.people[[cohort.site_column] if cohort.site_column else []])
    quantities = cohort.confounds.select_dtypes(float)
    quantities = quantities.loc[:, quantities.nunique() > 2].to_numpy()
    listing = list_source(source)
    # Until the people are chosen, the edges are only their row numbers.
    people = Population(find_rows(cohort, listing.info), relate(cohort).families, sites, quantities)
    people = people.draw(_MOST_PEOPLE, np.random.default_rng(0))

    features = prepare_features(map_edges(read_edges(listing, scratch, cpus), listing.info), people.edges)
    edges = np.ascontiguousarray(features.edges) + features.edge_means.astype(np.float32)
    return Population(edges, people.families, people.sites, people.quantities)
