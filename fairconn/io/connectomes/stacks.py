"""One .npy or .mat file that holds everybody's matrices or vectors, in the order of a phenotype table's rows."""

from collections.abc import Sequence
from pathlib import Path

from fairconn.errors import InputError, listed
from fairconn.io.connectomes.arrays import read_stack
from fairconn.io.connectomes.source import File, Source
from fairconn.io.phenotypes import Visit
from fairconn.io.phenotypes.table import Table
from fairconn.models.spelling import natural_order, participant_key, session_key
from fairconn.settings.group import Sources

STACK_ENDINGS = (".npy", ".mat")


def find_in_stack(path: Path, settings: Sources, tables: Sequence[Table]) -> Source:
    """Give each row of the first phenotype table the matrix or vector at its position in the stack."""
    if not tables:
        raise InputError(f"{path} names nobody. Give --phenotypes, with a row for each of its people, in its order.")
    table = tables[0]
    shape = read_stack(path).values.shape
    axis = _find_axis_of_people(path, shape, table)

    visits = [
        Visit(participant_key(label), session_key(session))
        for label, session in zip(table.ids, table.sessions, strict=True)
    ]
    rows = {visit: row for row, visit in enumerate(visits)}
    repeated = [table.ids[row] for row, visit in enumerate(visits) if rows[visit] != row]
    if repeated:
        raise InputError(f"{table.name} has several rows for {listed(repeated, 3)}. Tell them apart with a session_id.")
    ordered = sorted(rows, key=lambda visit: (natural_order(visit.participant), visit.session))
    return Source(
        description="matrices",
        settings=settings,
        files={visit: [File(path, is_series=False, member=f"{axis}:{rows[visit]}")] for visit in ordered},
        labels={visit: (table.ids[rows[visit]], visit.session) for visit in ordered},
        row_order_of=Path(table.name).name,
    )


def _find_axis_of_people(path: Path, shape: tuple[int, ...], table: Table) -> int:
    """Find the first or last axis, whichever is as long as the table and leaves a square matrix or a vector."""
    n_people = len(table.rows)
    axes = []
    for axis in (0, len(shape) - 1):
        others = shape[:axis] + shape[axis + 1 :]
        if shape[axis] == n_people and len(others) in (1, 2) and len(set(others)) == 1:
            axes.append(axis)
    if len(axes) != 1:
        raise InputError(
            f"{path} has the shape {shape}, and {table.name} has {n_people} rows, so nothing shows who is who. Give a "
            "table with a row for each person of the stack, in its order; or save an .npz with an array for each ID."
        )
    return axes[0]
