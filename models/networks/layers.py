"""Building blocks that several networks share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Activation = Callable[[], nn.Module]


def conv_norm(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1, activation: Activation = nn.ReLU
) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), activation())


def classifier(channels: int, classes: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes))


def feed_forward(width: int, hidden: int, activation: Activation) -> nn.Module:
    return nn.Sequential(nn.Linear(width, hidden), activation(), nn.Linear(hidden, width))


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module, weight: float = 1) -> None:
        super().__init__()
        self.branch = nn.Sequential(*layers)
        self.weight = weight

    def forward(self, x: Tensor) -> Tensor:
        y = self.branch(x)
        return x + (y if self.weight == 1 else y * self.weight)


class Branches(nn.Module):
    """Runs each branch on the input and joins the results along the channels."""

    def __init__(self, *branches: nn.Module) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branches)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


class Transpose(nn.Module):
    """Swaps time and channels."""

    def forward(self, x: Tensor) -> Tensor:
        return x.transpose(1, 2)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project_in = nn.Linear(width, 3 * width)
        self.project_out = nn.Linear(width, width)

    def encode_position(self, x: Tensor) -> Tensor:
        return x

    def forward(self, x: Tensor, hidden: Tensor | None = None) -> Tensor:
        """`hidden` is true where a query may not see a key."""
        query, key, value = self.project_in(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        scores = self.encode_position(query) @ self.encode_position(key).transpose(-1, -2) * key.shape[-1] ** -0.5
        if hidden is not None:
            scores = scores.masked_fill(hidden, -1e4)
        return self.project_out((scores.softmax(-1) @ value).transpose(1, 2).flatten(2))
