"""Edge-wise weights and patterns, summarised by region and by network."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

# Targets are summed a few at a time, since the product copies them to double precision.
_TARGETS_AT_ONCE = 8


def by_region(regions: Sequence[str], targets: Sequence[str], values: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Average over each region's edges: with their signs, as Wu et al. do, and without, since signs cancel.

    Parameters
    ----------
    regions, targets : sequence of str
    values : mapping from str to ndarray of shape (n_edges, n_targets)
        Each has the upper triangle, row by row.

    Returns
    -------
    DataFrame
        A row for each region and target. Each name in `values` gives the columns NAME and absolute_NAME.
    """
    ends = np.triu_indices(len(regions), 1)
    columns = {"region": np.repeat(regions, len(targets)), "target": np.tile(targets, len(regions))}
    for name, edges in values.items():
        columns[name] = _group_means(ends, len(regions), edges).ravel()
        columns[f"absolute_{name}"] = _group_means(ends, len(regions), np.abs(edges)).ravel()
    return pd.DataFrame(columns)


def by_network(networks: Sequence[str], targets: Sequence[str], values: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Average over the edges within each network, and between each two.

    Parameters
    ----------
    networks : sequence of str
        The network of each region.
    targets : sequence of str
    values : mapping from str to ndarray of shape (n_edges, n_targets)
        Each has the upper triangle, row by row.

    Returns
    -------
    DataFrame
        A row for each pair of networks and target, and a column for each name in `values`.
    """
    network_of, names = pd.factorize(np.array(networks))
    rows, columns = np.triu_indices(len(networks), 1)
    earlier = np.minimum(network_of[rows], network_of[columns])
    later = np.maximum(network_of[rows], network_of[columns])
    pairs, pair_of_edge = np.unique(earlier * len(names) + later, return_inverse=True)
    first, second = np.divmod(pairs, len(names))

    table = {
        "network_1": np.repeat(names[first], len(targets)),
        "network_2": np.repeat(names[second], len(targets)),
        "target": np.tile(targets, len(pairs)),
    }
    for name, edges in values.items():
        table[name] = _group_means([pair_of_edge], len(pairs), edges).ravel()
    return pd.DataFrame(table)


def _group_means(groupings: Sequence[np.ndarray], n_groups: int, values: np.ndarray) -> np.ndarray:
    """Return the (n_groups, n_targets) means of (n_edges, n_targets) values.

    Each grouping puts every edge in one group, so two of them put an edge in both its regions.
    """
    n_edges, n_targets = values.shape
    groups = np.concatenate(groupings)
    edges = np.tile(np.arange(n_edges), len(groupings))
    membership = sparse.csr_array((np.ones(len(groups)), (groups, edges)), shape=(n_groups, n_edges))
    sums = np.empty((n_groups, n_targets))
    for start in range(0, n_targets, _TARGETS_AT_ONCE):
        batch = slice(start, start + _TARGETS_AT_ONCE)
        sums[:, batch] = membership @ values[:, batch]
    with np.errstate(invalid="ignore"):
        return sums / membership.sum(axis=1)[:, None]
