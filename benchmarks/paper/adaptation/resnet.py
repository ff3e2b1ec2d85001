"""ResNet-18 (He et al. 2016) without its classifier, with the parameter names of the published weights."""

from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

HUB_MODEL = "timm/resnet18.a1_in1k"


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, values: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(values)).relu()))
        return (self.downsample(values) + change).relu()


class ResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))
            for inputs, outputs in [(64, 64), (64, 128), (128, 256), (256, 512)]
        )

    def forward(self, images: Tensor) -> Tensor:
        """Features (images, 512)."""
        values = functional.max_pool2d(self.bn1(self.conv1(images)).relu(), 3, 2, 1)
        return self.layer4(self.layer3(self.layer2(self.layer1(values)))).mean((2, 3))


def frozen_resnet(weights: Path | None) -> ResNet18:
    """From a safetensors file, or else from the model hub."""
    state = load_file(weights or hf_hub_download(HUB_MODEL, "model.safetensors"))
    network = ResNet18()
    network.load_state_dict({name: values for name, values in state.items() if not name.startswith("fc.")})
    return network.eval().requires_grad_(False)
