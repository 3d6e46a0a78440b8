"""GIFTI pairs. nibabel parses a file whole, so the frames are read here one data array at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, iterparse

import nibabel as nb
import numpy as np
from isal import isal_zlib
from pybase64 import b64decode

from fairconn.connectome.parcels import Part
from fairconn.errors import InputError
from fairconn.io.files import atomic
from fairconn.io.images.base import BLOCK_BYTES, Bold, Frames, Surface, as_real, check_size, reading

_ZLIB_OR_GZIP = 47


def open_gifti(left: Path, right: Path) -> Bold:
    (n_left, n_frames), (n_right, right_frames) = _shape(left), _shape(right)
    if n_frames != right_frames:
        raise InputError(f"{left} has {n_frames} frames and {right.name} has {right_frames}. Copy them again.")

    def write(paths: Sequence[Path], frames: Frames, repetition_time: float) -> None:
        _write(paths[0], "Left", frames, slice(n_left))
        _write(paths[1], "Right", frames, slice(n_left, None))

    pieces = [Surface("L", np.arange(n_left), n_left), Surface("R", np.arange(n_right), n_right)]
    parts = [Part(n_left, partial(_read, left)), Part(n_right, partial(_read, right))]
    return Bold(pieces, parts, n_frames, None, write)


def _shape(path: Path) -> tuple[int, int]:
    """Vertices and frames. A file holds one array per frame, or one matrix."""
    with reading(path), path.open("rb") as stream:
        elements = (element for _, element in iterparse(stream, ["start"]))
        n_arrays = int(next(elements).attrib["NumberOfDataArrays"])
        first = next((element for element in elements if element.tag == "DataArray"), Element("none"))
        shape = int(first.attrib["Dim0"]), n_arrays * int(first.get("Dim1", 1))
    check_size(path, *shape, itemsize=1, compressed=True)
    return shape


def _read(path: Path, chosen: np.ndarray) -> Iterator[np.ndarray]:
    waiting: list[np.ndarray] = []
    remaining = _shape(path)[1]
    with reading(path), path.open("rb") as stream:
        for _, element in iterparse(stream):
            if element.tag != "DataArray":
                continue
            waiting.append(as_real(_decode(element)[chosen]).T)
            remaining -= len(waiting[-1])
            element.clear()
            if remaining == 0 or len(waiting) * waiting[0].nbytes >= BLOCK_BYTES:
                yield np.concatenate(waiting).T
                waiting = []
        if remaining:
            raise ValueError("its number of data arrays is not the one that it states")


def _decode(array: Element) -> np.ndarray:
    dtype: Any = nb.nifti1.data_type_codes.dtype[array.attrib["DataType"]]
    dtype = dtype.newbyteorder(">" if array.get("Endian") == "BigEndian" else "<")
    shape, encoding = (int(array.attrib["Dim0"]), int(array.get("Dim1", 1))), array.attrib["Encoding"]
    text = array.findtext("Data", "")
    if encoding == "ASCII":
        values = np.array(text.split(), dtype)
    elif encoding == "Base64Binary":
        values = np.frombuffer(b64decode(text), dtype)
    elif encoding == "GZipBase64Binary":
        inflate = isal_zlib.decompressobj(_ZLIB_OR_GZIP).decompress
        values = np.frombuffer(inflate(b64decode(text), shape[0] * shape[1] * dtype.itemsize + 1), dtype)
    else:
        raise ValueError(f"the encoding {encoding} is not supported")
    return values.reshape(shape, order="F" if array.get("ArrayIndexingOrder") == "ColumnMajorOrder" else "C")


def _write(path: Path, side: str, frames: Frames, vertices: slice) -> None:
    meta = nb.gifti.GiftiMetaData(AnatomicalStructurePrimary=f"Cortex{side}")
    empty = nb.GiftiImage(meta=meta).to_xml().replace(b'NumberOfDataArrays="0"', b'NumberOfDataArrays="%d"')
    with atomic(path) as temporary, temporary.open("wb") as stream:
        stream.write(empty.removesuffix(b"</GIFTI>") % len(frames))
        for frame in frames:
            stream.write(nb.gifti.GiftiDataArray(frame[vertices], "NIFTI_INTENT_TIME_SERIES").to_xml())
        stream.write(b"</GIFTI>")
