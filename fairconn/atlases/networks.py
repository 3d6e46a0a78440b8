"""What regions' names say about them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairconn.atlases.subcortex import STRUCTURES

SUBCORTEX = "Subcortex"
# Such as 17Networks_LH_VisCent_ExStr_1, whose network is VisCent.
_SCHAEFER_NAME = re.compile(r"(?:\d+Networks_)?[LR]H_(?P<network>[A-Za-z0-9]+)_.+")
_TIAN_ENDINGS = ("-lh", "-rh")
# An axis has room for this many regions' own names.
_MOST_NAMES_ON_AXIS = 24


class NetworkOrder(NamedTuple):
    """How to arrange the regions along a figure's axis.

    Attributes
    ----------
    order : int array of shape (n_regions,)
        The region at each place on the axis.
    labels : list of str
        The text at each place, which is mostly empty.
    """

    order: np.ndarray
    labels: list[str]


def networks_of(names: Sequence[str]) -> list[str] | None:
    """Name each region's network, from names in Schaefer's style; None where under half of the names are so."""
    networks = []
    n_in_style = 0
    for name in names:
        match = _SCHAEFER_NAME.fullmatch(name)
        if match:
            networks.append(match["network"])
            n_in_style += 1
        elif name in STRUCTURES.values() or name.endswith(_TIAN_ENDINGS):
            networks.append(SUBCORTEX)
        else:
            networks.append("Other")
    if n_in_style < len(names) / 2:
        return None
    return networks


def network_order(names: Sequence[str]) -> NetworkOrder:
    """Put each network's regions together, with a label at the middle of each. Without networks, keep the order."""
    networks = networks_of(names)
    labels = [""] * len(names)
    if networks is None:
        if len(names) <= _MOST_NAMES_ON_AXIS:
            labels = list(names)
        return NetworkOrder(np.arange(len(names)), labels)

    order: list[int] = []
    for network in dict.fromkeys(networks):  # as they first appear
        members = [region for region in range(len(names)) if networks[region] == network]
        labels[len(order) + len(members) // 2] = network
        order.extend(members)
    return NetworkOrder(np.array(order, int), labels)
