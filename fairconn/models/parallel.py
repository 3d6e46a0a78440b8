"""Running a study's blocks on several cores from Python."""

from collections.abc import Callable, Iterator, Sequence

lazy from joblib import Parallel, delayed

from fairconn.errors import UsageError
from fairconn.models.size import Block


def map_blocks[Result](
    function: Callable[[Block], Result], blocks: Sequence[Block], n_jobs: int | None
) -> Iterator[Result]:
    """Call a function on each block, and yield the results in order.

    `n_jobs` counts worker processes as scikit-learn does: None is one, and -1 is one for each core.
    """
    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0):
        raise UsageError(f"`n_jobs` is a number of processes, or -1 for all cores; found {n_jobs!r}.")
    if n_jobs in (None, 1) or len(blocks) == 1:
        return map(function, blocks)

    # joblib maps the large arrays into the workers, and shares the cores among their BLAS threads.
    return Parallel(n_jobs, return_as="generator")(delayed(function)(block) for block in blocks)
