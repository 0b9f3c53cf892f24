"""Networks of the kinds that ship on DSPs, and how each is exported by default."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from . import audio, dense, vision
from .pretrained import Pretrained, dinov2

Inputs = tuple[Tensor, ...]

_CHANNEL_GAINS = (nn.LayerNorm, nn.RMSNorm, nn.GroupNorm, nn.InstanceNorm2d, nn.BatchNorm1d, nn.PReLU)


class Normal(NamedTuple):
    shapes: list[tuple[int, ...]]

    def draw(self) -> Inputs:
        return tuple(torch.randn(shape) for shape in self.shapes)


class Tokens(NamedTuple):
    length: int
    padding: int = 0
    vocabulary: int = dense.VOCABULARY

    def draw(self) -> Inputs:
        words = torch.randint(1, self.vocabulary, (1, self.length - self.padding))
        return (nn.functional.pad(words, (0, self.padding)),)


class Network(NamedTuple):
    build: Callable[[], nn.Module]
    inputs: Normal | Tokens
    opt_level: int = 1
    quantizer: str = "Default"  # the X of the compiler's CadenceXQuantizer
    per_channel: bool = False  # whether each output channel of a convolution has its own weight scale


NETWORKS = {
    "mobilenet_v2": Network(vision.mobilenet_v2, Normal([(1, 3, 96, 96)])),
    "person_detector": Network(vision.person_detector, Normal([(1, 3, 32, 32)]), 3, "FusedConvRelu"),
    "squeeze_excite": Network(vision.squeeze_excite, Normal([(1, 3, 96, 96)])),
    "unet": Network(vision.UNet, Normal([(1, 1, 64, 64)])),
    "squeezenet": Network(vision.squeezenet, Normal([(1, 3, 112, 112)]), 1, "WakeWord"),
    "shufflenet": Network(vision.shufflenet, Normal([(1, 3, 112, 112)]), 1, "FusedConvRelu"),
    "tiny_yolo": Network(vision.TinyYolo, Normal([(1, 3, 128, 160)])),
    "vgg": Network(vision.vgg, Normal([(1, 3, 48, 48)])),
    "vit": Network(vision.VisionTransformer, Normal([(1, 3, 64, 64)])),
    "conformer": Network(audio.conformer, Normal([(1, 50, 80)])),
    "ecapa": Network(audio.Ecapa, Normal([(1, 40, 100)])),
    "wavenet": Network(audio.WaveNet, Normal([(1, 1, 512)])),
    "lstm_enhancer": Network(audio.LstmEnhancer, Normal([(1, 4, 257), (2, 1, 128), (2, 1, 128)])),
    "wide_mlp": Network(dense.wide_mlp, Normal([(1, 784)])),
    "bert": Network(dense.Bert, Tokens(48, padding=3), 1, "WithLayerNorm"),
    "rotary_decoder": Network(dense.rotary_decoder, Tokens(32)),
    "tasnet": Network(audio.TasNet, Normal([(1, 1, 400)])),
    "super_resolution": Network(vision.super_resolution, Normal([(1, 1, 18, 22)]), 2),
    "gesture_gru": Network(audio.GestureGru, Normal([(1, 6, 36)]), 2),
    "inception": Network(vision.inception, Normal([(1, 3, 30, 30)]), 3, "FusedConvRelu"),
    "small_decoder": Network(partial(dense.rotary_decoder, 24, 1), Tokens(10), 3),
    "mixer": Network(dense.mixer, Normal([(1, 20, 13)]), 4, "WithLayerNorm"),
    "small_wavenet": Network(partial(audio.WaveNet, 12, 3), Normal([(1, 1, 75)]), 4, "WakeWord"),
}

_PHOTO = Normal([(1, 3, 224, 224)])
_SENTENCE = Tokens(128, vocabulary=30522)
PRETRAINED = {
    "resnet50": Network(partial(Pretrained, "microsoft/resnet-50", "AutoModelForImageClassification"), _PHOTO),
    "minilm": Network(partial(Pretrained, "sentence-transformers/all-MiniLM-L6-v2"), _SENTENCE),
    "dinov2_small": Network(partial(dinov2, "facebook/dinov2-small", 224), _PHOTO),
    "distilbert": Network(partial(Pretrained, "distilbert/distilbert-base-uncased"), _SENTENCE),
}


def instantiate(network: Network) -> nn.Module:
    """The network in evaluation mode. Unless pretrained, it gets random weights that keep its signal from fading."""
    model = network.build()
    if isinstance(model, Pretrained):
        return model.eval()
    for layer in model.modules():
        if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear")
        elif isinstance(layer, _CHANNEL_GAINS):
            # These start as constants, which would hide a kernel that ignores them or mixes up channels.
            for parameter in layer.parameters():
                parameter.data += torch.randn_like(parameter) / 8
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.momentum = 1  # take the statistics from the one pass below
    with torch.no_grad():
        model(*network.inputs.draw())
    return model.eval()
