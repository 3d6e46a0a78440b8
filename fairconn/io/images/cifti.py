"""CIFTI. A dtseries holds one grayordinate's whole series after another, so it streams by location.

Rows and columns are those of the matrix as nibabel shows it: in a dtseries, a row is a frame and a column is a
grayordinate.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, fromstring

import nibabel as nb
import numpy as np

from fairconn.connectome.parcels import Part
from fairconn.errors import InputError
from fairconn.io.files import atomic
from fairconn.io.images.base import (
    BLOCK_BYTES,
    FLOAT32_BYTES,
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

_HEMISPHERES = {"CORTEX_LEFT": "L", "CORTEX_RIGHT": "R"}
_STRUCTURES = {hemisphere: structure for structure, hemisphere in _HEMISPHERES.items()}
_STRUCTURE_PREFIX = "CIFTI_STRUCTURE_"
_EXTENSION_CODE = 32  # of the NIfTI header extension that holds CIFTI's XML
_LONGEST_INTENT_NAME = 15
_MILLIMETRE_EXPONENT = -3


class Header(NamedTuple):
    """What a CIFTI file says about its matrix.

    Attributes
    ----------
    nifti : nibabel.Nifti2Header
        The type, the scaling and the offset of the values.
    n_rows, n_columns : int
        The matrix's shape.
    row_map, column_map : Element
        The XML that describes the rows and the columns.
    """

    nifti: nb.Nifti2Header
    n_rows: int
    n_columns: int
    row_map: Element
    column_map: Element


def read_header(path: Path) -> Header:
    """Read and check a CIFTI file's header.

    nibabel's own loader refuses the Schaefer files' zero zooms, and takes longer over the XML than we do
    over the data.
    """
    with reading(path), path.open("rb") as stream:
        nifti: Any = nb.Nifti2Header.from_fileobj(stream, check=False)
        extensions = [extension for extension in nifti.extensions if extension.get_code() == _EXTENSION_CODE]
        if not extensions:
            raise ValueError("it has no CIFTI header")
        # The first four dimensions are NIfTI's space and time, which CIFTI leaves at 1.
        n_rows = int(nifti["dim"][5])
        n_columns = int(nifti["dim"][6])
        check_size(path, n_columns, n_rows, nifti.get_data_dtype().itemsize, compressed=False)

        xml = fromstring(extensions[0].content.rstrip(b"\0"))
        maps = {}
        for index_map in xml.findall("Matrix/MatrixIndicesMap"):
            # One map serves both dimensions of a connectivity matrix.
            for dimension in index_map.attrib["AppliesToMatrixDimension"].split(","):
                maps[dimension] = index_map
        return Header(nifti, n_rows, n_columns, row_map=maps["0"], column_map=maps["1"])


def read_columns(path: Path, header: Header, start: int = 0, stop: int | None = None) -> np.ndarray:
    """Read the matrix's columns from `start` up to `stop` or the end, as floats of shape (n_read, n_rows)."""
    n_read = min(stop or header.n_columns, header.n_columns) - start
    dtype = header.nifti.get_data_dtype()
    with reading(path):
        offset = int(header.nifti["vox_offset"]) + start * header.n_rows * dtype.itemsize
        values = np.fromfile(path, dtype, n_read * header.n_rows, offset=offset).reshape(n_read, header.n_rows)
    slope, intercept = header.nifti.get_slope_inter()
    return as_real(values, slope, intercept)


def list_pieces(path: Path, header: Header) -> list[Piece]:
    """List the surfaces and the subcortical structures of a dense file, in the order of its columns."""
    with reading(path):
        models = sorted(header.column_map.findall("BrainModel"), key=lambda model: int(model.attrib["IndexOffset"]))
        pieces = [_as_piece(model, header.column_map) for model in models]
    if not pieces:
        raise InputError(f"{path} holds no vertices or voxels. Give a dense CIFTI file.")
    return pieces


def _as_piece(model: Element, column_map: Element) -> Piece:
    structure = model.attrib["BrainStructure"].removeprefix(_STRUCTURE_PREFIX)
    indices = np.fromstring("".join(model.itertext()), int, sep=" ")
    if model.attrib["ModelType"] == "CIFTI_MODEL_TYPE_SURFACE":
        mesh_size = int(model.attrib["SurfaceNumberOfVertices"])
        return Surface(_HEMISPHERES.get(structure, structure), indices, mesh_size)

    (volume,) = column_map.findall("Volume")  # all the structures share one grid
    transformation = volume[0]
    affine = np.fromstring(transformation.text or "", sep=" ").reshape(4, 4)
    affine[:3] *= 10.0 ** (int(transformation.attrib["MeterExponent"]) - _MILLIMETRE_EXPONENT)
    shape = tuple(int(length) for length in volume.attrib["VolumeDimensions"].split(","))
    return Voxels(shape, affine, indices.reshape(-1, 3), structure)


def _as_axis(piece: Piece) -> nb.cifti2.BrainModelAxis:
    if isinstance(piece, Surface):
        structure = _STRUCTURE_PREFIX + _STRUCTURES.get(piece.hemisphere, piece.hemisphere)
        return nb.cifti2.BrainModelAxis.from_surface(piece.vertices, piece.mesh_size, structure)
    return nb.cifti2.BrainModelAxis(
        _STRUCTURE_PREFIX + piece.structure,
        voxel=piece.indices,
        affine=piece.affine,
        volume_shape=tuple(int(length) for length in piece.shape),
    )


def write_cifti(
    path: Path, chunks: Iterable[np.ndarray], rows: nb.cifti2.Axis, pieces: Sequence[Piece], intent: str
) -> None:
    """Save a dense CIFTI file, one chunk of locations at a time.

    Parameters
    ----------
    path : Path
        The file to write.
    chunks : iterable of arrays of shape (n_rows, n_some_locations)
        The values, in the order of the locations. They are stored as float32.
    rows : nibabel.cifti2.Axis
        What the rows are: frames, maps or labels.
    pieces : sequence of Surface or Voxels
        Where the locations are.
    intent : str
        NIfTI's name for the kind of file, such as "ConnDenseSeries".
    """
    columns = _as_axis(pieces[0])
    for piece in pieces[1:]:
        columns = columns + _as_axis(piece)
    xml = nb.Cifti2Header.from_axes((rows, columns)).to_xml()

    header = nb.Nifti2Header()
    header.set_data_shape((1, 1, 1, 1, len(rows), len(columns)))
    header.set_intent(intent, name=intent[:_LONGEST_INTENT_NAME])
    header.extensions.append(nb.cifti2.Cifti2Extension.from_bytes(xml))
    with atomic(path) as temporary, temporary.open("wb") as stream:
        header.write_to(stream)
        for chunk in chunks:
            stream.write(chunk.astype(np.float32).tobytes("F"))


def open_cifti(path: Path) -> Bold:
    """Open a dtseries without reading its data. Each part is a block of grayordinates with all their frames."""
    header = read_header(path)
    pieces = list_pieces(path, header)
    block_size = max(1, BLOCK_BYTES // (header.n_rows * FLOAT32_BYTES))
    parts = []
    for start in range(0, header.n_columns, block_size):
        stop = min(start + block_size, header.n_columns)
        parts.append(Part(stop - start, partial(_read_part, path, header, start, stop)))
    return Bold(pieces, parts, header.n_rows, _repetition_time(header.row_map), partial(_write_dtseries, pieces))


def _repetition_time(series_map: Element) -> float | None:
    if series_map.get("SeriesUnit") != "SECOND":
        return None
    return float(series_map.get("SeriesStep", 0)) * 10.0 ** int(series_map.get("SeriesExponent", 0))


def _read_part(path: Path, header: Header, start: int, stop: int, chosen: np.ndarray) -> Iterator[np.ndarray]:
    block = read_columns(path, header, start, stop)
    if np.array_equal(chosen, np.arange(len(block))):
        yield block  # indexing would copy it
    else:
        yield block[chosen]


def _write_dtseries(pieces: Sequence[Piece], paths: Sequence[Path], frames: Frames, repetition_time: float) -> None:
    """Save frames. The file runs by location, so they are turned round through a spill."""
    spill = Spill(len(frames), sum(len(piece) for piece in pieces), Path.cwd())
    for number, frame in enumerate(frames):
        spill.write(number, 0, frame[np.newaxis])
    rows = nb.cifti2.SeriesAxis(0, repetition_time, len(frames))
    chunks = (chunk.values for chunk in spill.series())
    write_cifti(paths[0], chunks, rows, pieces, "ConnDenseSeries")
