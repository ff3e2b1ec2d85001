"""MiniDomainNet from DomainNet's folders (Peng et al. 2019), DOMAIN/CLASS/IMAGE, as features of a frozen ResNet-18."""

from collections import Counter
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from benchmarks.paper.adaptation.domains import Domain, existing
from benchmarks.paper.adaptation.resnet import frozen_resnet
from benchmarks.paper.adaptation.training import outputs
from dre.errors import InputError
from dre.models.arrays import Floats, block_slices
from dre.models.devices import placed

CLASSES = 5
SIDE = 224  # pixels
TRAIN_SHARE = 0.7
IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def load_images(folder: Path, source: str, target: str) -> tuple[Domain, Domain]:
    """A `resnet18.safetensors` in the folder is used in place of the hub's."""
    local = folder / "resnet18.safetensors"
    weights = local if local.exists() else None
    return _domain(folder, source, weights), _domain(folder, target, weights)


def pixels(path: Path) -> Floats:
    """The middle square, (3, SIDE, SIDE), on the scale that the backbone was trained on."""
    with Image.open(path) as image:
        square = np.asarray(ImageOps.fit(image.convert("RGB"), (SIDE, SIDE))) / 255
    return ((square - IMAGENET_MEAN) / IMAGENET_SPREAD).transpose(2, 0, 1).astype(np.float32)


@lru_cache(maxsize=6)
def _domain(folder: Path, name: str, weights: Path | None) -> Domain:
    existing(folder / name)
    found = sorted(path for path in folder.glob("*/*/*") if path.suffix.lower() in {".jpg", ".jpeg", ".png"})
    classes = sorted(label for label, _ in Counter(path.parent.name for path in found).most_common(CLASSES))
    paths = [path for path in found if path.parts[-3] == name and path.parent.name in classes]
    if not paths:
        raise InputError(f"{folder / name} has no images of the largest classes. Lay them out as DOMAIN/CLASS/IMAGE.")
    backbone, parts = frozen_resnet(weights), []
    for block in block_slices(len(paths), 12 * SIDE**2):
        batch = torch.asarray(placed(np.stack([pixels(path) for path in paths[block]]), "auto"))
        parts.append(outputs(backbone.to(batch.device), batch))
    features, labels = np.vstack(parts), np.array([classes.index(path.parent.name) for path in paths])
    train, test = np.split(np.random.default_rng(0).permutation(len(paths)), [int(TRAIN_SHARE * len(paths))])
    return Domain(features[train], labels[train], features[test], labels[test])
