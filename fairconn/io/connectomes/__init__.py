"""A cohort's connectomes, from our participant level or from other tools."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fairconn.errors import NothingSelectedError, UsageError
from fairconn.io.connectomes.derivatives import Derivatives
from fairconn.io.connectomes.patterns import find_by_pattern
from fairconn.io.connectomes.source import Source
from fairconn.models.spelling import participant_key
from fairconn.settings.common import Selection
from fairconn.settings.group import Sources


class Finder:
    """Finds each source that a study names. Without a SOURCE flag, it looks in OUTPUT and then in INPUT."""

    def __init__(self, input_dir: Path, output_dir: Path, selection: Selection, known: Collection[str]) -> None:
        self.folders, self.selection, self.known = [output_dir, input_dir], selection, known

    @cached_property
    def derivatives(self) -> Derivatives:
        return Derivatives(self.folders, self.selection)

    def strategies(self, settings: Sources) -> list[str | None]:
        """All that there are, unless the settings name one."""
        named = settings.strategy or settings.connectomes or settings.timeseries
        return [settings.strategy] if named else list(self.derivatives.strategies())

    def find(self, settings: Sources) -> Source:
        pattern = settings.connectomes or settings.timeseries
        source = self._by_pattern(pattern, settings) if pattern else self.derivatives.source(settings)
        return replace(source, atlas=settings.atlas_file or source.atlas)

    def _by_pattern(self, pattern: Path, settings: Sources) -> Source:
        for name in ("atlas", "strategy"):
            if (value := getattr(settings, name)) and f"{{{name}}}" not in str(pattern):
                raise UsageError(
                    f"--{name} chooses among derivatives. With a SOURCE, put {{{name}}} in its path, or leave it out."
                )
            pattern = Path(str(pattern).replace(f"{{{name}}}", value or f"{{{name}}}"))
        if settings.connectomes and settings.kind != "pearson" and "{kind}" not in str(pattern):
            raise UsageError(
                "--kind cannot change ready-made matrices. Put {kind} in their path, or give --timeseries."
            )
        if self.selection.task_id or self.selection.space:
            raise UsageError("--task-id and --space choose among derivatives. With a SOURCE, put them in its path.")
        source = find_by_pattern(Path(str(pattern).replace("{kind}", settings.kind)), settings, self.known)
        wanted = {participant_key(label) for label in self.selection.participant_label}
        files = {visit: runs for visit, runs in source.files.items() if not wanted or visit.participant in wanted}
        if not files:
            raise NothingSelectedError(f"No file of {pattern} has the ID of a selected participant. Check the IDs.")
        return replace(source, files=files)
