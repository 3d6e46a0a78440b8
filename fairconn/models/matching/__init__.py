"""Matching a focal group to a reference group. Each name in `settings.group.MATCHING` is a module with `match`."""

from importlib import import_module

from fairconn.models.matching.base import Matched, Pool
from fairconn.settings.group import Audit


def match_pool(pool: Pool, settings: Audit) -> Matched:
    return import_module(f"{__name__}.{settings.matching.replace('-', '_')}").match(pool, settings)
