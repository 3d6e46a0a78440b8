"""Small helpers for writing sentences."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Write a number with its noun, such as "1 target" or "2 targets"."""
    if count == 1:
        return f"{count} {noun}"
    return f"{count} {noun}s"


def in_words(items: Sequence[str]) -> str:
    """Join items as a sentence lists them, such as "age, sex and site"."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def format_q(q: float) -> str:
    """Write a q-value as "q = 0.012" or "q < 0.001"."""
    return "q < 0.001" if q < 0.001 else f"q = {q:.3f}"
