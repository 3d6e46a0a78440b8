"""Edge-wise values, averaged by region and by network."""

import numpy as np

from fairconn.models.prediction.interpretation import by_network, by_region

# The edges a-b, a-c and b-c, for one target.
VALUES = {"weight": np.array([[1.0], [2], [-4]])}


def test_a_region_has_the_mean_of_its_edges():
    table = by_region(["a", "b", "c"], ["target"], VALUES)
    assert table["weight"].tolist() == [1.5, -1.5, -1]
    assert table["absolute_weight"].tolist() == [1.5, 2.5, 3]


def test_two_networks_have_the_mean_of_the_edges_between_them():
    table = by_network(["x", "x", "y"], ["target"], VALUES)
    assert table[["network_1", "network_2", "weight"]].to_numpy().tolist() == [["x", "x", 1], ["x", "y", -1]]
