"""Amazon Reviews (Blitzer et al. 2006) as word counts: DOMAIN_train.svmlight and DOMAIN_test.svmlight, or .gz."""

from pathlib import Path

import numpy as np
from scipy.sparse import vstack
from sklearn.datasets import load_svmlight_files
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks.paper.adaptation.domains import Domain, existing


def load_reviews(folder: Path, source: str, target: str) -> tuple[Domain, Domain]:
    """As tf-idf, with document frequencies from both domains' training reviews."""
    stems = [f"{domain}_{split}.svmlight" for domain in (source, target) for split in ("train", "test")]
    paths = [existing(folder / stem, folder / f"{stem}.gz") for stem in stems]
    loaded = load_svmlight_files(paths, dtype=np.float32, zero_based=True)
    counts, labels = loaded[::2], [(signs > 0).astype(np.int64) for signs in loaded[1::2]]
    weighting = TfidfTransformer().fit(vstack(counts[::2]))
    rows = [weighting.transform(each).toarray() for each in counts]
    return Domain(rows[0], labels[0], rows[1], labels[1]), Domain(rows[2], labels[2], rows[3], labels[3])
