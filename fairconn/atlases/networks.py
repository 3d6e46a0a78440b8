"""What regions' names say about them."""

import re
from collections.abc import Sequence

import numpy as np

from fairconn.atlases.subcortex import STRUCTURES

_SCHAEFER = re.compile(r"(?:\d+Networks_)?[LR]H_([A-Za-z0-9]+)_.+")


def networks_of(names: Sequence[str]) -> list[str] | None:
    """Each region's network, from names in Schaefer's style; None where the names do not tell."""
    matches = [_SCHAEFER.fullmatch(name) for name in names]
    if 2 * sum(map(bool, matches)) < len(names):
        return None
    subcortical = [name in STRUCTURES.values() or name.endswith(("-lh", "-rh")) for name in names]
    return [
        match[1] if match else "Subcortex" if deep else "Other"
        for match, deep in zip(matches, subcortical, strict=True)
    ]


def network_order(names: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """The order that puts each network's regions together, and a label at the middle of each."""
    networks = networks_of(names)
    labels = [""] * len(names)
    if networks is None:
        return np.arange(len(names)), list(names) if len(names) <= 24 else labels
    rank = {network: position for position, network in enumerate(dict.fromkeys(networks))}
    ranks = np.array([rank[network] for network in networks])
    for network, position in rank.items():
        labels[int((ranks < position).sum() + (ranks == position).sum() // 2)] = network
    return np.argsort(ranks, kind="stable"), labels
