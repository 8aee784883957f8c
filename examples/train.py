"""A small data-parallel training run that can be killed at any moment, and resumes from its last checkpoint.

docs/jobs.md starts it with torchrun and with submitit. It uses NCCL on GPUs, and gloo where there are none.
"""

# mypy: disable-error-code="import-not-found"
import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

STEPS = 100_000
STEPS_PER_CHECKPOINT = 100


def save(state: dict[str, object], path: Path) -> None:
    """By rename, so that a job that is killed while it writes still has its previous checkpoint."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def train(checkpoint: str | Path, steps: int = STEPS) -> None:
    checkpoint = Path(checkpoint)
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()

    model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["step"]
    if rank == 0:
        print(f"{'resuming' if done else 'starting'} at step {done} on {ranks} ranks", flush=True)

    parallel = DistributedDataParallel(model)
    for step in range(done + 1, steps + 1):
        # The batch depends only on the step and the rank, so a resumed run sees the data that it would have seen.
        inputs = torch.randn(64, 32, generator=torch.Generator().manual_seed(step * ranks + rank)).to(device)
        loss = torch.nn.functional.mse_loss(parallel(inputs), inputs.sum(dim=1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if rank == 0 and (step % STEPS_PER_CHECKPOINT == 0 or step == steps):
            save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, checkpoint)
            print(f"step {step}: loss {loss.item():.3f}, saved", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="a file that all nodes can read")
    parser.add_argument("--steps", type=int, default=STEPS)
    train(**vars(parser.parse_args()))
