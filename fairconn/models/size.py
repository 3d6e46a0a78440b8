"""How much memory and time a study needs, and the blocks that its fits are divided into."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairconn.errors import InputError

MOST_PEOPLE = 20_000
MOST_BLOCKS = 64
_BLOCK_SECONDS = 3
_GB = 2**30


class Block(NamedTuple):
    """One of `total` nearly equal parts of the splits or the regions. `number` counts from 0."""

    number: int
    total: int

    def pick(self, n_items: int) -> list[int]:
        """List this block's positions among some items."""
        return np.array_split(np.arange(n_items), self.total)[self.number].tolist()

    def every_nth[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        """Take this block's share of some items in turn with the others, so that each gets some of every kind."""
        return items[self.number :: self.total]


class StudySize(NamedTuple):
    """The sizes that decide what a study costs. `n_draws` counts the permutations."""

    n_people: int
    n_edges: int
    n_targets: int
    n_draws: int

    @property
    def shared_gb(self) -> float:
        """The memory for the edges, the shuffles and the Gram matrix, which all workers share."""
        single_precision = self.n_people * (self.n_edges + self.n_targets * self.n_draws)
        return (4 * single_precision + 8 * self.n_people**2) / _GB

    @property
    def worker_gb(self) -> float:
        """The memory that each worker needs for itself, mostly for a fold's kernel and its eigenvectors."""
        return 0.25 + 28 * self.n_people**2 / _GB

    def check(self, available_gb: float = np.inf) -> None:
        """Refuse a study that is past the limit of people, or that cannot fit in the job's memory."""
        needed_gb = self.shared_gb + self.worker_gb
        need = (
            f"{self.n_people:,} people, {self.n_edges:,} edges, {self.n_targets} targets and {self.n_draws:,} "
            f"permutations need {needed_gb:.1f} GB"
        )
        if self.n_people > MOST_PEOPLE:
            raise InputError(f"{need}, and the limit is {MOST_PEOPLE:,} people. Analyse a subset.")
        if needed_gb > available_gb:
            raise InputError(f"{need}, and the job has {available_gb:.1f} GB. Raise --mem, or use fewer of them.")

    def fit_seconds(self, has_closed_form: bool) -> float:
        """Estimate the time of one fit: an overhead, one eigendecomposition, and the products of the permutations."""
        rank = min(self.n_people, self.n_edges)
        decomposition = 1.5e-10 * self.n_people * rank**2
        permutations = 2e-12 * self.n_people**2 * self.n_targets * self.n_draws
        seconds = 1e-3 + decomposition + permutations
        return seconds if has_closed_form else 5 * seconds


def divide_work(seconds: float, n_items: int) -> list[Block]:
    """Divide some splits or regions, which take `seconds` in all, into blocks of a few seconds.

    The blocks follow from the work alone, never from the number of workers, so that no sum depends on that.
    """
    # Powers of two keep any usual number of workers busy to the end.
    power = int(2 * seconds / _BLOCK_SECONDS).bit_length()
    total = min(2**power, MOST_BLOCKS, n_items)
    return [Block(number, total) for number in range(total)]
