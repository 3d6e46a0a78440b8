"""Whether predictions are equally good for matched groups."""
