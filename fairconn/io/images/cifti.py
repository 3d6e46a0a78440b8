"""CIFTI. A dtseries holds one grayordinate's whole series after another, so it streams by location."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import nibabel as nb
import numpy as np

from fairconn.connectome.parcels import Part
from fairconn.errors import InputError
from fairconn.io.files import atomic
from fairconn.io.images.base import (
    BLOCK_BYTES,
    Bold,
    Frames,
    Piece,
    Surface,
    Voxels,
    as_real,
    check_size,
    reading,
)
from fairconn.io.images.spill import Spill

HEMISPHERES = {"CORTEX_LEFT": "L", "CORTEX_RIGHT": "R"}


def read_header(path: Path) -> tuple[Any, list[Element]]:
    """The NIfTI-2 header, and the XML that describes the rows and the columns.

    nibabel's own loader refuses the Schaefer files' zero zooms, and takes longer over the XML than we do
    over the data.
    """
    with reading(path), path.open("rb") as stream:
        header: Any = nb.Nifti2Header.from_fileobj(stream, check=False)
        found = [extension for extension in header.extensions if extension.get_code() == 32]
        if not found:
            raise ValueError("it has no CIFTI header")
        rows, columns = map(int, header["dim"][5:7])
        check_size(path, columns, rows, header.get_data_dtype().itemsize, compressed=False)
        maps = fromstring(found[0].content.rstrip(b"\0")).findall("Matrix/MatrixIndicesMap")
        axes = {axis: mapping for mapping in maps for axis in mapping.attrib["AppliesToMatrixDimension"].split(",")}
        return header, [axes["0"], axes["1"]]


def read_columns(path: Path, header: Any, start: int = 0, stop: int | None = None) -> np.ndarray:
    """Some columns of the matrix, as (columns, rows)."""
    rows, columns = map(int, header["dim"][5:7])
    dtype, count = header.get_data_dtype(), min(stop or columns, columns) - start
    with reading(path):
        offset = int(header["vox_offset"]) + start * rows * dtype.itemsize
        values = np.fromfile(path, dtype, count * rows, offset=offset).reshape(count, rows)
    return as_real(values, *header.get_slope_inter())


def list_pieces(path: Path, columns: Element) -> list[Piece]:
    with reading(path):
        models = sorted(columns.findall("BrainModel"), key=lambda model: int(model.attrib["IndexOffset"]))
        pieces = [_piece(model, columns) for model in models]
    if not pieces:
        raise InputError(f"{path} holds no vertices or voxels. Give a dense CIFTI file.")
    return pieces


def _piece(model: Element, columns: Element) -> Piece:
    structure = model.attrib["BrainStructure"].removeprefix("CIFTI_STRUCTURE_")
    indices = np.fromstring("".join(model.itertext()), int, sep=" ")
    if model.attrib["ModelType"] == "CIFTI_MODEL_TYPE_SURFACE":
        return Surface(HEMISPHERES.get(structure, structure), indices, int(model.attrib["SurfaceNumberOfVertices"]))
    (volume,) = columns.findall("Volume")
    affine = np.fromstring(volume[0].text or "", sep=" ").reshape(4, 4)
    affine[:3] *= 10.0 ** (int(volume[0].attrib["MeterExponent"]) + 3)
    shape = tuple(map(int, volume.attrib["VolumeDimensions"].split(",")))
    return Voxels(shape, affine, indices.reshape(-1, 3), structure)


def write_cifti(path: Path, chunks: Iterable[np.ndarray], rows: Any, pieces: Sequence[Piece], intent: str) -> None:
    """Save (rows, some locations) chunks in order; `rows` is a nibabel CIFTI axis."""
    structures = {hemisphere: structure for structure, hemisphere in HEMISPHERES.items()}
    axes = [
        nb.cifti2.BrainModelAxis.from_surface(
            piece.vertices,
            piece.mesh_size,
            "CIFTI_STRUCTURE_" + structures.get(piece.hemisphere, piece.hemisphere),
        )
        if isinstance(piece, Surface)
        else nb.cifti2.BrainModelAxis(
            f"CIFTI_STRUCTURE_{piece.structure}",
            piece.indices,
            None,
            piece.affine,
            tuple(map(int, piece.shape)),
        )
        for piece in pieces
    ]
    columns = sum(axes[1:], axes[0])
    header = nb.Nifti2Header()
    header.set_data_shape((1, 1, 1, 1, len(rows), len(columns)))
    header.set_intent(intent, name=intent[:15])
    header.extensions.append(nb.cifti2.Cifti2Extension.from_bytes(nb.Cifti2Header.from_axes((rows, columns)).to_xml()))
    with atomic(path) as temporary, temporary.open("wb") as stream:
        header.write_to(stream)
        for chunk in chunks:
            stream.write(chunk.astype(np.float32).tobytes("F"))


def open_cifti(path: Path) -> Bold:
    header, (series, columns) = read_header(path)
    n_frames, size = map(int, header["dim"][5:7])
    pieces = list_pieces(path, columns)
    batch = max(1, BLOCK_BYTES // (n_frames * 4))

    def read(start: int, chosen: np.ndarray) -> Iterator[np.ndarray]:
        block = read_columns(path, header, start, start + batch)
        yield block if np.array_equal(chosen, np.arange(len(block))) else block[chosen]

    def write(paths: Sequence[Path], frames: Frames, repetition_time: float) -> None:
        """The file runs by location, so the frames are turned round through a spill."""
        spill = Spill(len(frames), size, Path.cwd())
        for number, frame in enumerate(frames):
            spill.write(number, 0, frame[None])
        axis = nb.cifti2.SeriesAxis(0, repetition_time, len(frames))
        chunks = (chunk for _, chunk in spill.series())
        write_cifti(paths[0], chunks, axis, pieces, "ConnDenseSeries")

    parts = [Part(min(batch, size - start), partial(read, start)) for start in range(0, size, batch)]
    seconds = float(series.get("SeriesStep", 0)) * 10.0 ** int(series.get("SeriesExponent", 0))
    return Bold(pieces, parts, n_frames, seconds if series.get("SeriesUnit") == "SECOND" else None, write)
