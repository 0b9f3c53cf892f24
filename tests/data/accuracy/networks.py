"""Small classifiers of a [1, 4, 16] input into six classes."""

import torch
from torch import nn


class Spotter(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv1d(4, 12, 3, padding=1)
        self.mix = nn.Conv1d(12, 12, 3, padding=1)
        self.narrow = nn.Conv1d(12, 8, 3, stride=2, padding=1)
        self.head = nn.Linear(64, 6)

    def forward(self, x):
        x = torch.relu(self.stem(x))
        x = x + torch.tanh(self.mix(x))
        x = torch.relu(self.narrow(x))
        return self.head(x.flatten(1))


class Perceptron(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(64, 24)
        self.second = nn.Linear(24, 16)
        self.head = nn.Linear(16, 6)

    def forward(self, x):
        x = torch.relu(self.first(x.flatten(1)))
        x = torch.relu(self.second(x))
        return self.head(x)


class Attender(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(16, 16)
        self.norm = nn.LayerNorm(16)
        self.query = nn.Linear(16, 16)
        self.key = nn.Linear(16, 16)
        self.head = nn.Linear(64, 6)

    def forward(self, x):
        x = self.norm(self.embed(x))
        scores = torch.bmm(self.query(x), self.key(x).transpose(1, 2))
        x = x + torch.bmm(torch.softmax(scores / 4, dim=-1), x)
        return self.head(x.flatten(1))
