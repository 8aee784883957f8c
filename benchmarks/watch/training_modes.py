"""A small transformer, and four ways to train it on several GPUs."""

# mypy: disable-error-code="import-not-found"
import time
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B

WORDS, WIDTH, HEADS, STAGES = 512, 128, 4, 4
BATCH, LENGTH = 16, 128


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        query, key, value = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in self.attend(x).chunk(3, dim=2))
        attended = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        return x + self.feed(x)


def make_stages(device: torch.device) -> nn.Sequential:
    """The same on every rank: 3.7 MB of weights."""
    torch.manual_seed(0)
    first = nn.Sequential(nn.Embedding(WORDS, WIDTH), Block())
    last = nn.Sequential(Block(), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS))
    return nn.Sequential(first, *(Block() for _ in range(STAGES - 2)), last).to(device)


def loss_of(scores: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    return nn.functional.cross_entropy(scores.flatten(0, 1), ((tokens + 1) % WORDS).flatten())


def make_batch(step: int, device: torch.device) -> torch.Tensor:
    """Made on the device, since a copy from the host would wait for the GPU."""
    return ((torch.arange(BATCH * LENGTH, device=device) * 7 + step) % WORDS).view(BATCH, LENGTH)


def spin(seconds: float) -> None:
    """Queues a kernel that counts cycles, at the GPU's highest clock."""
    torch.cuda._sleep(int(seconds * 1000 * torch.cuda.get_device_properties(0).clock_rate))


class Training:
    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def prepare(self, spin_seconds: float) -> None:
        """After a checkpoint has been loaded, and before the first step."""
        self.spin_seconds = spin_seconds

    def step(self, tokens: torch.Tensor) -> torch.Tensor:
        """Returns the loss, and does not wait for the GPU."""
        self.optimizer.zero_grad()
        loss = loss_of(self.model(tokens), tokens)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def spinning_step(self, tokens: torch.Tensor) -> torch.Tensor:
        """One whose first kernel spins."""
        spin(self.spin_seconds)
        return self.step(tokens)

    def close(self) -> None:
        """Before the communicator is destroyed."""


class DataParallel(Training):
    def __init__(self, device: torch.device) -> None:
        super().__init__(nn.parallel.DistributedDataParallel(make_stages(device), bucket_cap_mb=1.25))


class Sharded(Training):
    def __init__(self, device: torch.device) -> None:
        model, mesh = make_stages(device), init_device_mesh(device.type, (dist.get_world_size(),))
        for part in (*model, model):
            fully_shard(part, mesh=mesh)
        super().__init__(model)


class Pipeline(Training):
    def __init__(self, device: torch.device) -> None:
        rank = dist.get_rank()
        super().__init__(make_stages(device)[rank])
        self.first, self.last = rank == 0, rank == STAGES - 1
        tokens = torch.zeros(BATCH // STAGES, LENGTH, dtype=torch.long, device=device)
        hidden, scores = (torch.zeros(*tokens.shape, size, device=device) for size in (WIDTH, WORDS))
        shapes = {"input_args": tokens if self.first else hidden, "output_args": scores if self.last else hidden}
        self.schedule = Schedule1F1B(PipelineStage(self.model, rank, STAGES, device, **shapes), STAGES, loss_fn=loss_of)

    def step(self, tokens: torch.Tensor) -> torch.Tensor:
        self.optimizer.zero_grad()
        losses: list[torch.Tensor] = []
        inputs = [tokens] if self.first else []
        self.schedule.step(*inputs, target=tokens if self.last else None, losses=losses, return_outputs=False)
        self.optimizer.step()
        # The ranks' losses are averaged, and only the last stage has any.
        return torch.stack(losses).detach().sum() if self.last else torch.zeros((), device=tokens.device)


class Graphed(Training):
    """Data parallel, with the whole step in a CUDA graph."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(make_stages(device))
        self.tokens = make_batch(0, device)
        self.loss = torch.zeros((), device=device)
        weights = list(self.model.parameters())
        sizes = [weight.numel() for weight in weights]
        self.gradients = torch.zeros(sum(sizes), device=device)
        for weight, gradient in zip(weights, self.gradients.split(sizes), strict=True):
            weight.grad = gradient.view_as(weight)
        self.buckets = self.gradients.tensor_split([1 << 17, 3 << 17])

    def prepare(self, spin_seconds: float) -> None:
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):
                self._work()
        torch.cuda.synchronize()
        # PyTorch's watchdog looks at these operations' events every 0.1 s until it has seen them end.
        time.sleep(0.5)
        self.graph = self._capture(stream, 0)
        self.spinning_graph = self._capture(stream, spin_seconds)

    def step(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._replay(self.graph, tokens)

    def spinning_step(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._replay(self.spinning_graph, tokens)

    def close(self) -> None:
        # NCCL does not let go of a communicator while a graph has its operations.
        torch.cuda.synchronize()
        self.graph.reset()
        self.spinning_graph.reset()

    def _work(self) -> None:
        self.gradients.zero_()
        loss = loss_of(self.model(self.tokens), self.tokens)
        (loss / dist.get_world_size()).backward()
        for bucket in self.buckets:
            dist.all_reduce(bucket)
        self.optimizer.step()
        self.loss.copy_(loss.detach())

    def _capture(self, stream: torch.cuda.Stream, spin_seconds: float) -> Any:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            if spin_seconds:
                spin(spin_seconds)
            self._work()
        return graph

    def _replay(self, graph: torch.cuda.CUDAGraph, tokens: torch.Tensor) -> torch.Tensor:
        self.tokens.copy_(tokens)
        graph.replay()
        return self.loss


MODES = {"ddp": DataParallel, "fsdp": Sharded, "pipeline": Pipeline, "graphs": Graphed}
