"""Some rows of a table, as a table of its own that is never written anywhere."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dre.columns.raw import RawTable
from dre.io.partitions import taken
from dre.io.sources import NoteSpan, Source
from dre.models.arrays import Flags
from dre.settings import Settings


@dataclass(frozen=True, repr=False)
class Subset(Source):
    whole: Source
    is_kept: Flags

    @classmethod
    def of(cls, whole: Source, is_kept: Flags) -> Self:
        return cls(whole.role, whole.label, whole.file_name, whole.digest, False, whole, is_kept)

    def pieces(self, settings: Settings, note: NoteSpan) -> Iterator[RawTable]:
        note(None)
        for batch in replace(self.whole, grouping=None).batches(settings):
            yield taken(batch, np.flatnonzero(self.is_kept[batch.row_numbers]))

    def check_unchanged(self) -> None:
        self.whole.check_unchanged()
