"""Networks that take waveforms or frames of features."""

import torch
from torch import Tensor, nn

from .layers import Residual, SelfAttention, Transpose, feed_forward


def conformer(width: int = 144) -> nn.Module:
    def block() -> nn.Module:
        convolution = [
            nn.Conv1d(width, 2 * width, 1),
            nn.GLU(1),
            nn.Conv1d(width, width, 15, padding=7, groups=width),
            nn.BatchNorm1d(width),
            nn.SiLU(),
            nn.Conv1d(width, width, 1),
        ]
        return nn.Sequential(
            Residual(nn.LayerNorm(width), feed_forward(width, 4 * width, nn.SiLU), weight=0.5),
            Residual(nn.LayerNorm(width), SelfAttention(width, 4)),
            Residual(nn.LayerNorm(width), Transpose(), *convolution, Transpose()),
            Residual(nn.LayerNorm(width), feed_forward(width, 4 * width, nn.SiLU), weight=0.5),
            nn.LayerNorm(width),
        )

    return nn.Sequential(nn.Linear(80, width), block(), block(), nn.Linear(width, 32), nn.LogSoftmax(-1))


def time_delay(inputs: int, outputs: int, kernel: int = 1, dilation: int = 1) -> nn.Module:
    conv = nn.Conv1d(inputs, outputs, kernel, padding=kernel // 2 * dilation, dilation=dilation)
    return nn.Sequential(conv, nn.ReLU(), nn.BatchNorm1d(outputs))


class Res2Block(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.first, self.last = time_delay(width, width), time_delay(width, width)
        self.scales = nn.ModuleList(time_delay(width // 4, width // 4, 3, dilation) for _ in range(3))
        self.gate = feed_forward(width, width // 4, nn.ReLU)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(4, 1))
        for i, scale in enumerate(self.scales):
            parts[i + 1] = scale(parts[i] + parts[i + 1])
        y = self.last(torch.cat(parts, 1))
        return x + y * self.gate(y.mean(2)).sigmoid().unsqueeze(2)


class Ecapa(nn.Module):
    """A speaker embedding of unit length, by attentive statistics pooling."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.stem = time_delay(40, width, 5)
        self.blocks = nn.ModuleList(Res2Block(width, dilation) for dilation in (2, 3, 4))
        self.merge = time_delay(3 * width, 2 * width)
        self.attend = nn.Sequential(nn.Conv1d(2 * width, 64, 1), nn.Tanh(), nn.Conv1d(64, 2 * width, 1), nn.Softmax(2))
        self.embed = nn.Linear(4 * width, 96)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.stem(x)]
        for block in self.blocks:
            levels.append(block(levels[-1]))
        x = self.merge(torch.cat(levels[1:], 1))
        weights = self.attend(x)
        mean = (weights * x).sum(2)
        deviation = ((weights * x**2).sum(2) - mean**2).clamp(min=1e-4).sqrt()
        return nn.functional.normalize(self.embed(torch.cat([mean, deviation], 1)))


class WaveNet(nn.Module):
    def __init__(self, width: int = 32, depth: int = 8) -> None:
        super().__init__()
        self.stem = nn.Conv1d(1, width, 1)
        self.filters = nn.ModuleList(
            nn.Sequential(nn.ZeroPad1d((2**i, 0)), nn.Conv1d(width, 2 * width, 2, dilation=2**i)) for i in range(depth)
        )
        self.mixers = nn.ModuleList(nn.Conv1d(width, 2 * width, 1) for _ in range(depth))
        self.head = nn.Sequential(nn.ReLU(), nn.Conv1d(width, width, 1), nn.ReLU(), nn.Conv1d(width, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        x = total = self.stem(x)
        for causal_filter, mix in zip(self.filters, self.mixers, strict=True):
            signal, gate = causal_filter(x).chunk(2, 1)
            residual, skip = mix(signal.tanh() * gate.sigmoid()).chunk(2, 1)
            x, total = x + residual, total + skip
        return self.head(total)


class TasNet(nn.Module):
    """Separates a waveform by masking a learned representation of it."""

    def __init__(self, width: int = 24) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Conv1d(1, width, 16, 8, bias=False), nn.ReLU())
        self.mask = nn.Sequential(*(self._block(width, 2**i) for i in range(3)), nn.Sigmoid())
        self.decode = nn.ConvTranspose1d(width, 1, 16, 8, bias=False)

    @staticmethod
    def _block(width: int, dilation: int) -> nn.Module:
        wide = 2 * width
        depthwise = nn.Conv1d(wide, wide, 3, padding=dilation, dilation=dilation, groups=wide)
        expand, reduce = nn.Conv1d(width, wide, 1), nn.Conv1d(wide, width, 1)
        return Residual(expand, nn.PReLU(), nn.GroupNorm(1, wide), depthwise, nn.PReLU(), reduce)

    def forward(self, x: Tensor) -> Tensor:
        x = self.encode(x)
        return self.decode(x * self.mask(x))


class LstmEnhancer(nn.Module):
    """Masks a few frames of a spectrum. The caller carries the state from call to call."""

    def __init__(self, bins: int = 257, width: int = 128) -> None:
        super().__init__()
        self.lstm = nn.LSTM(bins, width, 2, batch_first=True)
        self.mask = nn.Linear(width, bins)

    def forward(self, spectrum: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, (hidden, cell) = self.lstm(spectrum.abs().log1p(), (hidden, cell))
        return spectrum * self.mask(x).sigmoid(), hidden, cell


class GestureGru(nn.Module):
    """Scores a window of inertial samples, and names the best class."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(6, 16, 5, 2), nn.ReLU(), nn.AvgPool1d(4), Transpose())
        self.gru = nn.GRU(16, 24, batch_first=True, bidirectional=True)
        self.head = nn.Linear(48, 8)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.head(self.gru(self.stem(x))[0].amax(1))
        return scores, scores.argmax(1)
