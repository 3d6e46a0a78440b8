"""Who takes part in a study: the people who were scanned, less those dropped at each step."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fairconn.errors import InputError, listed
from fairconn.io.phenotypes import PhenotypeTables, Visit
from fairconn.models.spelling import natural_order


class Roster:
    """`labels` gives each scanned visit's ID and session as the data spell them."""

    def __init__(self, labels: Mapping[Visit, tuple[str, str]], tables: PhenotypeTables) -> None:
        self.scanned = sorted(labels, key=lambda visit: (natural_order(visit.participant), visit.session))
        self.reasons: dict[Visit, str] = {}
        self.steps = [("were scanned", len(self.scanned))]
        self.spellings = tables.spellings
        self.labels = {
            visit: (self.spellings.get(visit.participant, label), session) for visit, (label, session) in labels.items()
        }

    @property
    def visits(self) -> list[Visit]:
        return [visit for visit in self.scanned if visit not in self.reasons]

    def drop(self, dropped: Sequence[bool] | np.ndarray, reason: str) -> None:
        """`dropped` runs over `visits`."""
        gone = [visit for visit, flag in zip(self.visits, dropped, strict=True) if flag]
        self.reasons |= dict.fromkeys(gone, reason)
        self.steps += [(reason, len(gone))] * bool(gone)

    def require_somebody(self) -> None:
        if not self.visits:
            raise InputError(
                f"Nobody is left: {'; '.join(f'{count} {step}' for step, count in self.steps)}. Check the data."
            )

    def require_phenotypes(self) -> int:
        """Drop those whom no table lists. Returns how many of the tables' people have no scan."""
        if self.spellings and not any(visit.participant in self.spellings for visit in self.visits):
            raise InputError(
                f"No ID of the data ({listed((self.labels[visit][0] for visit in self.visits), 3)}) is in the "
                f"phenotypes ({listed(self.spellings.values(), 3)}). Check --id-column."
            )
        if self.spellings:
            self.drop([visit.participant not in self.spellings for visit in self.visits], "have no phenotype row")
        return len(set(self.spellings) - {visit.participant for visit in self.scanned})

    def identify(self, visits: Sequence[Visit]) -> pd.DataFrame:
        """The ID columns of a table: `session` too, where somebody has several."""
        table = pd.DataFrame(
            [self.labels[visit] for visit in visits], columns=["participant_id", "session"], dtype=object
        )
        several = len({visit.participant for visit in self.scanned}) < len(self.scanned)
        return table.replace({"session": {"": "none"}}) if several else table[["participant_id"]]

    def table(self) -> pd.DataFrame:
        reasons = [self.reasons.get(visit) for visit in self.scanned]
        return self.identify(self.scanned).assign(
            included=[reason is None for reason in reasons], reason=pd.Series(reasons, dtype="str")
        )
