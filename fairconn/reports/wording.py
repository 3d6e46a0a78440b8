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
