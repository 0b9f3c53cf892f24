"""Networks with published weights, which `transformers` downloads from Hugging Face."""

from torch import Tensor, nn


class Pretrained(nn.Module):
    """Takes one tensor and gives the model's first output: an encoder's last hidden state or a classifier's logits."""

    def __init__(self, name: str, auto_class: str = "AutoModel") -> None:
        import transformers  # only these networks need it

        super().__init__()
        self.model = getattr(transformers, auto_class).from_pretrained(name, attn_implementation="eager")

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)[0]
