"""Networks with published weights, which `transformers` downloads from Hugging Face."""

import torch
from torch import Tensor, nn


class Pretrained(nn.Module):
    """Takes one tensor and gives the model's first output: an encoder's last hidden state or a classifier's logits."""

    def __init__(self, name: str, auto_class: str = "AutoModel") -> None:
        import transformers  # only these networks need it

        super().__init__()
        self.model = getattr(transformers, auto_class).from_pretrained(name, attn_implementation="eager")

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)[0]


def dinov2(name: str, side: int) -> Pretrained:
    """With its position embeddings resized beforehand, since the compiler refuses the layout that resizing gives."""
    network = Pretrained(name)
    embeddings, config = network.model.embeddings, network.model.config
    tokens = torch.empty(1, 1 + (side // config.patch_size) ** 2, config.hidden_size)
    embeddings.position_embeddings = nn.Parameter(embeddings.interpolate_pos_encoding(tokens, side, side).contiguous())
    return network
