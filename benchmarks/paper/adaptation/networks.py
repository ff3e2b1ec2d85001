"""The networks for text, sensor windows and image features. Each ends in 128 features and a linear classifier."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

from torch import Tensor, nn

FEATURES = 128
DROPOUT = 0.5


class Network(nn.Module):
    def __init__(self, features: nn.Module, n_classes: int) -> None:
        super().__init__()
        self.features, self.head = features, nn.Linear(FEATURES, n_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.features(inputs))

    @contextmanager
    def probing(self) -> Iterator[None]:
        """For extra passes during training: no dropout, and batch statistics that are used but not recorded.

        Evaluation mode will not do: its gradients move scales and shifts that the normalisation then undoes.
        """

        def switch(on: bool) -> None:
            for module in self.modules():
                if isinstance(module, nn.Dropout):
                    module.train(on)
                elif isinstance(module, nn.BatchNorm1d):
                    module.track_running_stats = on

        switch(False)
        yield
        switch(True)


def dense_layers(widths: Sequence[int], dropout: float) -> nn.Sequential:
    return nn.Sequential(
        *(
            nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(), nn.Dropout(dropout))
            for inputs, outputs in pairwise(widths)
        )
    )


def text_features(words: int) -> nn.Module:
    return dense_layers([words, FEATURES, FEATURES, FEATURES], DROPOUT)


def image_features(backbone_width: int) -> nn.Module:
    return dense_layers([backbone_width, FEATURES], DROPOUT)


def sensor_features(channels: int) -> nn.Module:
    def block(inputs: int, outputs: int, kernel: int) -> nn.Module:
        convolution = nn.Conv1d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm1d(outputs), nn.ReLU(), nn.MaxPool1d(2, padding=1))

    return nn.Sequential(
        block(channels, 64, 5),
        nn.Dropout(DROPOUT),
        block(64, 128, 8),
        block(128, FEATURES, 8),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
    )
