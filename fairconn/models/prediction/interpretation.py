"""Edge-wise weights and patterns, summarised by region and by network."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse


def _means(groups: Sequence[np.ndarray], count: int, values: np.ndarray) -> np.ndarray:
    """The mean of the (edges, targets) values in each group. Each array puts every edge in one group."""
    rows, columns = np.concatenate(groups), np.tile(np.arange(len(values)), len(groups))
    members = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (count, len(values)))
    # A few targets at a time, since the product copies them to double precision.
    sums = np.hstack([members @ values[:, at : at + 8] for at in range(0, values.shape[1], 8)])
    with np.errstate(invalid="ignore"):
        return sums / members.sum(axis=1)[:, None]


def by_region(regions: Sequence[str], targets: Sequence[str], values: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The mean over each region's edges, signed as in Wu et al., and absolute, since signs cancel."""
    ends = np.triu_indices(len(regions), 1)
    table = {"region": np.repeat(regions, len(targets)), "target": np.tile(targets, len(regions))}
    for name, edges in values.items():
        table[name] = _means(ends, len(regions), edges).ravel()
        table[f"absolute_{name}"] = _means(ends, len(regions), np.abs(edges)).ravel()
    return pd.DataFrame(table)


def by_network(networks: Sequence[str], targets: Sequence[str], values: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The mean over the edges within and between networks. `networks` names each region's."""
    codes, names = pd.factorize(np.array(networks))
    ends = np.sort(codes[np.array(np.triu_indices(len(codes), 1))], axis=0)
    pairs, group = np.unique(ends[0] * len(names) + ends[1], return_inverse=True)
    table = {
        "network_1": np.repeat(names[pairs // len(names)], len(targets)),
        "network_2": np.repeat(names[pairs % len(names)], len(targets)),
        "target": np.tile(targets, len(pairs)),
    }
    return pd.DataFrame(table | {name: _means([group], len(pairs), edges).ravel() for name, edges in values.items()})
