"""Which synthetic rows expose which real people. This is as secret as the real table, and no report holds it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dre.models.arrays import Ints


@dataclass(frozen=True, repr=False)
class Exposed:
    reason: str
    pairs: Ints  # The shape is (2, pairs): some synthetic rows, each above the real row that it exposes.


def exposed_rows(found: Sequence[Exposed]) -> pd.DataFrame:
    """One line for each synthetic row, in their order. A row that exposes someone in several ways gets the first."""
    synthetic, real = np.hstack([np.empty((2, 0), np.int64), *(each.pairs for each in found)])
    reasons = pd.Categorical([each.reason for each in found]).repeat([each.pairs.shape[1] for each in found])
    rows = pd.DataFrame({"synthetic_row": synthetic, "real_row": real, "reason": reasons})
    return rows.drop_duplicates("synthetic_row").sort_values("synthetic_row", ignore_index=True)
