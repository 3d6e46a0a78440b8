"""BOLD images in NIfTI, CIFTI and GIFTI.

`open_bold` gives the same `Bold` for each format, which streams the values and never holds the whole image.
"""

from fairconn.io.images.formats import EXTENSIONS, format_of, open_bold
from fairconn.io.images.sidecars import find_repetition_time, sidecars_of

__all__ = ["EXTENSIONS", "find_repetition_time", "format_of", "open_bold", "sidecars_of"]
