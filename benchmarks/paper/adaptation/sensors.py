"""Sensor windows, one subject a domain: AdaTime's train_N.pt and test_N.pt, or subject_N.npz."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.paper.adaptation.domains import Domain, existing
from dre.models.arrays import Floats


def load_subjects(folder: Path, source: str, target: str) -> tuple[Domain, Domain]:
    """Each channel is standardised as in the source's training windows."""
    first, second = _read(folder, source), _read(folder, target)
    mean, spread = first.train.mean((0, 2))[:, None], first.train.std((0, 2))[:, None].clip(1e-6)

    def standardised(domain: Domain) -> Domain:
        return replace(domain, train=(domain.train - mean) / spread, test=(domain.test - mean) / spread)

    return standardised(first), standardised(second)


def _read(folder: Path, subject: str) -> Domain:
    path = existing(folder / f"subject_{subject}.npz", folder / f"train_{subject}.pt")
    if path.suffix == ".npz":
        with np.load(path) as file:
            arrays = [file[name] for name in ("X_train", "y_train", "X_test", "y_test")]
    else:
        splits = [
            torch.load(each, "cpu", weights_only=True) for each in (path, existing(folder / f"test_{subject}.pt"))
        ]
        arrays = [split[name].numpy() for split in splits for name in ("samples", "labels")]
    train, train_labels, test, test_labels = arrays
    return Domain(_windows(train), train_labels.astype(np.int64), _windows(test), test_labels.astype(np.int64))


def _windows(values: Floats) -> Floats:
    """(rows, channels, time). Files differ in the order of the last two, and time is the longer."""
    values = np.atleast_3d(values)
    return np.ascontiguousarray(values.swapaxes(1, 2) if values.shape[1] > values.shape[2] else values, np.float32)
