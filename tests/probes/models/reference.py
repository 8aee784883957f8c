"""The same models in eager PyTorch. As a program, prints the milliseconds of their steps as JSON."""

import json
import statistics

import torch
import torchvision
from torch import nn
from torch.nn import functional

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        query, key, value = self.qkv(self.first_norm(x)).unflatten(-1, (self.heads, 3, -1)).transpose(1, 2).unbind(3)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.mix(mixed.transpose(1, 2).flatten(2))
        return x + self.narrow(functional.gelu(self.widen(self.second_norm(x)), approximate="tanh"))


class Gpt(nn.Module):
    def __init__(self, layers, width, heads, vocabulary, positions):
        super().__init__()
        self.words, self.places = nn.Embedding(vocabulary, width), nn.Embedding(positions, width)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.last_norm, self.head = nn.LayerNorm(width), nn.Linear(width, vocabulary)

    def forward(self, tokens):
        return self.head(self.last_norm(self.blocks(self.words(tokens) + self.places.weight))).flatten(0, 1)


def gpt(*shape):
    with torch.device(DEVICE):
        return Gpt(*shape)


def resnet():
    with torch.device(DEVICE):
        return torchvision.models.resnet50().to(memory_format=torch.channels_last)


def optimiser_for(model, rate, decay, fused=None):
    if isinstance(model, Gpt):
        return torch.optim.AdamW(model.parameters(), rate, (0.9, 0.95), weight_decay=decay, fused=fused)
    return torch.optim.SGD(model.parameters(), rate, momentum=0.9, weight_decay=decay, fused=fused)


def train_step(model, optimiser, batches, autocast):
    optimiser.zero_grad()
    for inputs, targets in batches:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=autocast):
            loss = functional.cross_entropy(model(inputs), targets) / len(batches)
        loss.backward()
    optimiser.step()
    return loss


def milliseconds(model, batches, autocast):
    """The median of six steps after three, each timed by the device, as the checks time theirs."""
    optimiser = optimiser_for(model, 1e-4, 0.1, fused=autocast or None)
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(10)]
    marks[0].record()
    for mark in marks[1:]:
        train_step(model, optimiser, batches, autocast)
        mark.record()
    torch.cuda.synchronize()
    return statistics.median(marks[step].elapsed_time(marks[step + 1]) for step in range(3, 9))


def time_all():
    text = torch.randint(8192, (32, 257), device=DEVICE)
    passage = (text[:, :-1], text[:, 1:].flatten())
    pixels = torch.randn(128, 224, 224, 3, device=DEVICE, dtype=torch.bfloat16).permute(0, 3, 1, 2)
    work = {
        "minigpt": (gpt(4, 2048, 16, 8192, 256), [passage]),
        "megatron": (gpt(8, 1024, 16, 8192, 256), [passage] * 4),
        "resnet": (resnet(), [(pixels, torch.randint(1000, (128,), device=DEVICE))]),
    }
    return {
        name: {
            "autocast": milliseconds(model, batches, autocast=True),
            "all bf16": milliseconds(model.bfloat16(), batches, autocast=False),
        }
        for name, (model, batches) in work.items()
    }


if __name__ == "__main__":
    print(json.dumps(time_all()))
