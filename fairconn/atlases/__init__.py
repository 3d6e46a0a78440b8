"""Atlases: their names, the files behind them, their labels and their geometry."""

from fairconn.atlases.catalogue import (
    FAMILIES,
    OWN_ASEG,
    atlas_label,
    is_file,
    layer_files,
    layer_names,
    load_layer,
    remotes,
)

__all__ = ["FAMILIES", "OWN_ASEG", "atlas_label", "is_file", "layer_files", "layer_names", "load_layer", "remotes"]
