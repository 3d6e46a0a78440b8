"""Networks from the regions' names."""

from fairconn.atlases.networks import network_order, networks_of

NAMES = ["7Networks_LH_Vis_1", "7Networks_LH_Default_PFC_1", "7Networks_RH_Vis_1", "THALAMUS_LEFT", "HIP-rh", "spot"]


def test_names_give_networks_where_half_are_in_schaefers_style():
    assert networks_of(NAMES) == ["Vis", "Default", "Vis", "Subcortex", "Subcortex", "Other"]
    assert networks_of(NAMES[1:]) is None


def test_each_network_is_put_together_under_one_label():
    order, labels = network_order(NAMES)
    assert list(order) == [0, 2, 1, 3, 4, 5]
    assert labels == ["", "Vis", "Default", "", "Subcortex", "Other"]
