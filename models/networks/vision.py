"""Networks that take images."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from .layers import Activation, Branches, Residual, SelfAttention, classifier, conv_norm, feed_forward


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        squeeze, excite = nn.Conv2d(channels, channels // 4, 1), nn.Conv2d(channels // 4, channels, 1)
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), squeeze, nn.ReLU(), excite, nn.Hardsigmoid())

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x)


def inverted_residual(
    inputs: int, outputs: int, stride: int, expansion: int, kernel: int, activation: Activation, gated: bool = False
) -> nn.Module:
    wide = inputs * expansion
    layers = [
        conv_norm(inputs, wide, 1, activation=activation),
        conv_norm(wide, wide, kernel, stride, wide, activation),
        SqueezeExcite(wide) if gated else nn.Identity(),
        conv_norm(wide, outputs, 1, activation=nn.Identity),
    ]
    return Residual(*layers) if stride == 1 and inputs == outputs else nn.Sequential(*layers)


def _stages(widths: list[int], expansion: int, kernel: int, activation: Activation, gated: bool) -> list[nn.Module]:
    """Inverted residuals that halve the image wherever they widen it."""
    return [
        inverted_residual(inputs, outputs, 1 if inputs == outputs else 2, expansion, kernel, activation, gated)
        for inputs, outputs in pairwise(widths)
    ]


def mobilenet_v2() -> nn.Module:
    return nn.Sequential(
        conv_norm(3, 16, stride=2, activation=nn.ReLU6),
        *_stages([16, 24, 24, 32, 32, 32, 64, 64, 64, 96, 96], 6, 3, nn.ReLU6, gated=False),
        conv_norm(96, 320, 1, activation=nn.ReLU6),
        classifier(320, 100),
    )


def person_detector() -> nn.Module:
    """Depthwise separable convolutions, small enough for a microcontroller."""
    blocks = [
        nn.Sequential(
            conv_norm(inputs, inputs, 3, 1 if inputs == outputs else 2, inputs), conv_norm(inputs, outputs, 1)
        )
        for inputs, outputs in pairwise([8, 16, 16, 32])
    ]
    return nn.Sequential(conv_norm(3, 8), *blocks, classifier(32, 10))


def squeeze_excite() -> nn.Module:
    return nn.Sequential(
        conv_norm(3, 16, stride=2, activation=nn.Hardswish),
        *_stages([16, 24, 24, 40, 40, 48, 48], 4, 5, nn.Hardswish, gated=True),
        classifier(48, 20),
    )


class UNet(nn.Module):
    """Upsamples in a different way at each of its three levels."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(nn.Sequential(conv_norm(a, b), conv_norm(b, b)) for a, b in pairwise([1, 8, 16, 32]))
        self.pool = nn.MaxPool2d(2, 2)
        self.bottom = conv_norm(32, 32)
        self.enlarge = nn.ModuleList(
            [nn.ConvTranspose2d(32, 32, 2, 2), nn.Upsample(None, 2, "bilinear"), nn.Upsample(None, 2, "nearest")]
        )
        self.up = nn.ModuleList([conv_norm(64, 16), conv_norm(32, 8), conv_norm(16, 8)])
        self.mask = nn.Conv2d(8, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        skipped = []
        for down in self.down:
            skipped.append(down(x))
            x = self.pool(skipped[-1])
        x = self.bottom(x)
        for enlarge, up, skip in zip(self.enlarge, self.up, skipped[::-1], strict=True):
            x = up(torch.cat([enlarge(x), skip], 1))
        return self.mask(x).sigmoid()


def squeezenet() -> nn.Module:
    def fire(inputs: int, outputs: int) -> nn.Module:
        narrow = outputs // 8
        expand = Branches(conv_norm(narrow, outputs // 2, 1), conv_norm(narrow, outputs // 2, 3))
        return nn.Sequential(conv_norm(inputs, narrow, 1), expand)

    pool = partial(nn.MaxPool2d, 3, 2, ceil_mode=True)
    stages = [nn.Sequential(pool(), fire(a, b), fire(b, b)) for a, b in pairwise([32, 64, 128, 256])]
    return nn.Sequential(conv_norm(3, 32, stride=2), *stages, classifier(256, 50))


def inception() -> nn.Module:
    def block(inputs: int, each: int) -> nn.Module:
        rows, columns = nn.Conv2d(each, each, (1, 7), padding=(0, 3)), nn.Conv2d(each, each, (7, 1), padding=(3, 0))
        return Branches(
            conv_norm(inputs, each, 1),
            nn.Sequential(conv_norm(inputs, each, 1), conv_norm(each, each, 5)),
            nn.Sequential(conv_norm(inputs, each, 1), rows, nn.ReLU(), columns, nn.ReLU()),
            nn.Sequential(nn.AvgPool2d(3, 1, 1), conv_norm(inputs, each, 1)),
        )

    stem = conv_norm(3, 12, 7, 2)
    return nn.Sequential(stem, block(12, 6), nn.MaxPool2d(3, 2, 1), block(24, 10), classifier(40, 10))


class ChannelShuffle(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (3, -1)).transpose(1, 2).flatten(1, 2)


def shufflenet() -> nn.Module:
    def unit(inputs: int, outputs: int) -> nn.Module:
        narrow, stride = outputs // 4, 1 if inputs == outputs else 2
        branch = nn.Sequential(
            conv_norm(inputs, narrow, 1, groups=3),
            ChannelShuffle(),
            conv_norm(narrow, narrow, 3, stride, narrow, nn.Identity),
            conv_norm(narrow, outputs if stride == 1 else outputs - inputs, 1, groups=3, activation=nn.Identity),
        )
        return nn.Sequential(Residual(branch) if stride == 1 else Branches(nn.AvgPool2d(3, 2, 1), branch), nn.ReLU())

    units = [unit(a, b) for a, b in pairwise([24, 120, 120, 120, 240, 240, 240, 480, 480])]
    return nn.Sequential(conv_norm(3, 24, stride=2), nn.MaxPool2d(3, 2, 1), *units, classifier(480, 50))


class TinyYolo(nn.Module):
    """Returns the centres and sizes of three boxes per cell, and their scores."""

    def __init__(self) -> None:
        super().__init__()
        conv = partial(conv_norm, activation=partial(nn.LeakyReLU, 0.1))
        stages = [nn.Sequential(conv(a, b), nn.MaxPool2d(2, 2)) for a, b in pairwise([3, 16, 32, 64, 128])]
        self.body = nn.Sequential(*stages, conv(128, 256), conv(256, 128, 1), nn.Conv2d(128, 3 * 25, 1))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        centre, size, scores = self.body(x).flatten(2).unflatten(1, (3, 25)).split([2, 2, 21], 2)
        return torch.cat([centre.sigmoid(), size.exp()], 2), scores.sigmoid()


def vgg() -> nn.Module:
    layers: list[nn.Module] = []
    for a, b in pairwise([3, 32, 64, 128]):
        layers += [nn.Conv2d(a, b, 3, 1, 1), nn.ReLU(), nn.Conv2d(b, b, 3, 1, 1), nn.ReLU(), nn.MaxPool2d(2, 2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 6 * 6, 128), nn.ReLU(), nn.Linear(128, 10))


def super_resolution() -> nn.Module:
    return nn.Sequential(
        nn.ReflectionPad2d(2),
        nn.Conv2d(1, 16, 5),
        nn.PReLU(16),
        nn.Conv2d(16, 12, 3, padding=1, padding_mode="replicate"),
        nn.InstanceNorm2d(12, affine=True),
        nn.ELU(),
        nn.Conv2d(12, 4, 3, padding=2, dilation=2),
        nn.PixelShuffle(2),
    )


class VisionTransformer(nn.Module):
    def __init__(self, width: int = 96, patches: int = 64) -> None:
        super().__init__()
        self.embed = nn.Conv2d(3, width, 8, 8)
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.position = nn.Parameter(torch.randn(1, patches + 1, width) / 4)
        self.blocks = nn.Sequential()
        for _ in range(4):
            self.blocks.append(Residual(nn.LayerNorm(width), SelfAttention(width, 3)))
            self.blocks.append(Residual(nn.LayerNorm(width), feed_forward(width, 4 * width, nn.GELU)))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 10))

    def forward(self, x: Tensor) -> Tensor:
        tokens = torch.cat([self.token, self.embed(x).flatten(2).transpose(1, 2)], 1)
        return self.head(self.blocks(tokens + self.position)[:, 0])
