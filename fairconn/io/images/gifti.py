"""GIFTI pairs. nibabel parses a file whole, so the frames are read here one data array at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast
from xml.etree.ElementTree import Element, iterparse

import nibabel as nb
import numpy as np
from isal import isal_zlib
from pybase64 import b64decode

from fairconn.connectome.parcels import Part
from fairconn.errors import InputError
from fairconn.io.files import atomic
from fairconn.io.images.base import BLOCK_BYTES, Bold, Frames, Surface, as_real, check_size, reading

_ZLIB_OR_GZIP = 47  # the window bits with which zlib accepts either header
_CLOSING_TAG = b"</GIFTI>"


class _Shape(NamedTuple):
    n_vertices: int
    n_frames: int


def open_gifti(left: Path, right: Path) -> Bold:
    """Open the two hemispheres' files as one image, without reading the data. Each hemisphere is one part."""
    n_left, n_frames = _read_shape(left)
    n_right, n_right_frames = _read_shape(right)
    if n_frames != n_right_frames:
        raise InputError(f"{left} has {n_frames} frames and {right.name} has {n_right_frames}. Copy them again.")
    return Bold(
        pieces=[Surface("L", np.arange(n_left), n_left), Surface("R", np.arange(n_right), n_right)],
        parts=[Part(n_left, partial(_read_blocks, left)), Part(n_right, partial(_read_blocks, right))],
        n_frames=n_frames,
        repetition_time=None,
        write=partial(_write_pair, n_left),
    )


def _read_shape(path: Path) -> _Shape:
    """Read the shape from the opening tags alone. A file holds one array for each frame, or one matrix."""
    with reading(path), path.open("rb") as stream:
        elements = (element for _, element in iterparse(stream, ["start"]))
        root = next(elements)
        n_arrays = int(root.attrib["NumberOfDataArrays"])
        first_array = next((element for element in elements if element.tag == "DataArray"), None)
        if first_array is None:
            raise ValueError("it has no data array")
        n_vertices, frames_per_array = _array_shape(first_array)
    n_frames = n_arrays * frames_per_array
    check_size(path, n_vertices, n_frames, itemsize=1, compressed=True)
    return _Shape(n_vertices, n_frames)


def _array_shape(array: Element) -> _Shape:
    return _Shape(n_vertices=int(array.attrib["Dim0"]), n_frames=int(array.get("Dim1", 1)))


def _read_blocks(path: Path, chosen: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the chosen vertices' values in time order, as blocks of shape (n_chosen, n_some_frames)."""
    n_unread = _read_shape(path).n_frames
    waiting: list[np.ndarray] = []
    with reading(path), path.open("rb") as stream:
        for _, element in iterparse(stream):
            if element.tag != "DataArray":
                continue
            frames = as_real(_decode(element)[chosen]).T
            element.clear()  # or the parser would keep the whole file's text
            waiting.append(frames)
            n_unread -= len(frames)
            if n_unread == 0 or len(waiting) * waiting[0].nbytes >= BLOCK_BYTES:
                yield np.concatenate(waiting).T
                waiting = []
        if n_unread:
            raise ValueError("its number of data arrays is not the one that it states")


def _decode(array: Element) -> np.ndarray:
    """Give a data array's stored values, of shape (n_vertices, n_frames)."""
    shape = _array_shape(array)
    dtype = cast(np.dtype, nb.nifti1.data_type_codes.dtype[array.attrib["DataType"]])
    dtype = dtype.newbyteorder(">" if array.get("Endian") == "BigEndian" else "<")
    encoding = array.attrib["Encoding"]
    text = array.findtext("Data", "")
    if encoding == "ASCII":
        values = np.array(text.split(), dtype)
    elif encoding == "Base64Binary":
        values = np.frombuffer(b64decode(text), dtype)
    elif encoding == "GZipBase64Binary":
        # One byte more than the shape needs shows that there is too much, without inflating all of it.
        most_bytes = shape.n_vertices * shape.n_frames * dtype.itemsize + 1
        inflated = isal_zlib.decompressobj(_ZLIB_OR_GZIP).decompress(b64decode(text), most_bytes)
        values = np.frombuffer(inflated, dtype)
    else:
        raise ValueError(f"the encoding {encoding} is not supported")
    return values.reshape(shape, order="F" if array.get("ArrayIndexingOrder") == "ColumnMajorOrder" else "C")


def _write_pair(n_left: int, paths: Sequence[Path], frames: Frames, repetition_time: float) -> None:
    """Save the left and the right file. The repetition time is for the sidecar to hold."""
    _write_hemisphere(paths[0], "CortexLeft", frames, slice(n_left))
    _write_hemisphere(paths[1], "CortexRight", frames, slice(n_left, None))


def _write_hemisphere(path: Path, structure: str, frames: Frames, vertices: slice) -> None:
    """Write one frame at a time into the XML of an image that has none, so that they are never all in memory."""
    metadata = nb.gifti.GiftiMetaData(AnatomicalStructurePrimary=structure)
    opening = nb.GiftiImage(meta=metadata).to_xml().removesuffix(_CLOSING_TAG)
    opening = opening.replace(b'NumberOfDataArrays="0"', f'NumberOfDataArrays="{len(frames)}"'.encode())
    with atomic(path) as temporary, temporary.open("wb") as stream:
        stream.write(opening)
        for frame in frames:
            stream.write(nb.gifti.GiftiDataArray(frame[vertices], "NIFTI_INTENT_TIME_SERIES").to_xml())
        stream.write(_CLOSING_TAG)
