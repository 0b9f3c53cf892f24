"""Networks without convolutions, on tokens or plain vectors."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from .layers import Residual, SelfAttention, Transpose, feed_forward

VOCABULARY = 256


def wide_mlp() -> nn.Module:
    hidden = [nn.Sequential(nn.Linear(a, b), nn.ReLU()) for a, b in pairwise([784, 1024, 1024, 500])]
    return nn.Sequential(*hidden, nn.Linear(500, 10))


def mixer(tokens: int = 20, width: int = 32) -> nn.Module:
    blocks = [
        nn.Sequential(
            Residual(nn.LayerNorm(width), Transpose(), feed_forward(tokens, 2 * tokens, nn.Mish), Transpose()),
            Residual(nn.LayerNorm(width), feed_forward(width, 2 * width, nn.Softplus)),
        )
        for _ in range(2)
    ]
    return nn.Sequential(nn.Linear(13, width), *blocks, nn.Flatten(), nn.Linear(tokens * width, 12))


class Bert(nn.Module):
    """Token 0 is padding."""

    def __init__(self, width: int = 128, length: int = 48, depth: int = 2) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(VOCABULARY, width), nn.Embedding(length, width)
        self.attentions = nn.ModuleList(SelfAttention(width, 2) for _ in range(depth))
        self.rests = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), Residual(feed_forward(width, 4 * width, nn.GELU)), nn.LayerNorm(width))
            for _ in range(depth)
        )
        self.head = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 16))

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.words(tokens) + self.positions(torch.arange(tokens.shape[1]))
        padding = (tokens == 0)[:, None, None]
        for attention, rest in zip(self.attentions, self.rests, strict=True):
            x = rest(x + attention(x, padding))
        return self.head(x[:, 0])


class RotaryAttention(SelfAttention):
    def encode_position(self, x: Tensor) -> Tensor:
        length, width = x.shape[-2:]
        angles = torch.arange(length)[:, None] * 10000 ** (torch.arange(0, width, 2) / -width)
        first, second = x[..., ::2], x[..., 1::2]
        cos, sin = angles.cos(), angles.sin()
        return torch.stack([first * cos - second * sin, first * sin + second * cos], -1).flatten(-2)


class DecoderBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm, self.attention = nn.RMSNorm(width, 1e-5), RotaryAttention(width, 4)
        self.expand = nn.Sequential(nn.RMSNorm(width, 1e-5), nn.Linear(width, 6 * width, bias=False))
        self.reduce = nn.Linear(3 * width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        future = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)
        x = x + self.attention(self.attention_norm(x), future)
        gate, value = self.expand(x).chunk(2, -1)
        return x + self.reduce(nn.functional.silu(gate) * value)


def rotary_decoder(width: int = 128, depth: int = 2) -> nn.Module:
    blocks = [DecoderBlock(width) for _ in range(depth)]
    head = nn.Linear(width, VOCABULARY, bias=False)
    return nn.Sequential(nn.Embedding(VOCABULARY, width), *blocks, nn.RMSNorm(width, 1e-5), head)
