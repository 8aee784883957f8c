#!/usr/bin/env python3
"""An ordinary PyTorch job, with a real job's pauses and with faults on demand. It knows nothing of sanity-check.

It takes RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT from the environment. FOLDER gets its checkpoints, and a line of
JSON in events-RANK for all that a rank does. Once a step, a rank reads the file fault-RANK there, which can say:

  sleep        sleep in Python until the file goes
  spin         begin this step with a kernel that spins
  spin-ahead   queue that kernel before the step, which differs only in that it is outside a CUDA graph
  broadcast    call a broadcast that no other rank calls
  all-reduce   call an all-reduce of a size that no other rank calls
  slow N       take N% longer over its own work, until the file goes
"""

# mypy: disable-error-code="import-not-found"
import argparse
import gc
import itertools
import json
import os
import socket
import statistics
import time
import traceback
from collections import deque
from pathlib import Path

import torch
import torch.distributed as dist
from training_modes import BATCH, LENGTH, MODES, WIDTH, Block, Training, make_batch, spin

PAUSES = ("checkpoint", "compile", "recompile", "evaluate")
LONE_CALLS = {"broadcast": lambda tensor: dist.broadcast(tensor, 0), "all-reduce": dist.all_reduce}
# What rank 0 tells the others beside the loss. A positive number is that of a pause.
GO_ON, FINISH = 0, -1


class Rank:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.folder: Path = options.folder
        self.rank = int(os.environ["RANK"])
        self.step = 0
        self.note("started", pid=os.getpid(), node=socket.gethostname())
        self.on_gpu = options.device == "cuda"
        self.device = torch.device("cuda:0" if self.on_gpu else "cpu")
        if self.on_gpu:
            torch.cuda.set_device(self.device)
            spin(0.001)  # loads the kernel
        dist.init_process_group("nccl" if self.on_gpu else "gloo", device_id=self.device if self.on_gpu else None)
        # NCCL connects an algorithm at its first use, which needs all ranks: a lone first call would never be enqueued.
        self.spare = torch.zeros(64, device=self.device)
        for call in LONE_CALLS.values():
            call(self.spare)
        self.training: Training = MODES[options.mode](self.device)
        self.resume()
        self.training.prepare(options.spin_seconds)
        self.work_seconds: deque[float] = deque([0], maxlen=20)
        self.slowed = False
        self.pauses_made = 0
        self.began = self.last_pause = self.last_print = time.monotonic()

    def note(self, event: str, **facts: object) -> None:
        with (self.folder / f"events-{self.rank}").open("a") as file:
            file.write(json.dumps({"event": event, "time": time.time(), "step": self.step, **facts}) + "\n")

    def say(self, text: str) -> None:
        if self.rank == 0:
            print(f"train: {text}", flush=True)

    def run(self) -> None:
        for count in itertools.count(1):
            fault = self.read_fault()
            loss = self.make_step(fault)
            self.step += 1
            if fault and fault[0] in LONE_CALLS:
                self.begin_once(fault[0])
                LONE_CALLS[fault[0]](self.spare)
            reads = count % self.options.log_every == 0
            # A pipeline has one collective in each step too, as it would for clipping its gradients.
            if not reads and self.options.mode != "pipeline":
                continue
            shared = torch.stack([loss / dist.get_world_size(), torch.full_like(loss, self.next_order())])
            dist.all_reduce(shared)
            if reads and not self.follow(*shared.tolist()):
                break
        self.say(f"finished at step {self.step}")
        self.note("finished")
        self.training.close()
        # If DDP is the last to hold the group, it joins the group's threads with the GIL held, and can deadlock.
        del self.training
        gc.collect()
        dist.destroy_process_group()

    def read_fault(self) -> list[str]:
        try:
            return (self.folder / f"fault-{self.rank}").read_text().split()
        except FileNotFoundError:
            return []

    def begin_once(self, fault: str) -> None:
        (self.folder / f"fault-{self.rank}").unlink(missing_ok=True)
        self.note("fault", fault=fault)

    def make_step(self, fault: list[str]) -> torch.Tensor:
        step = self.training.step
        match fault:
            case ["sleep"]:
                self.note("fault", fault="sleep")
                self.wait_for_storage()
            case ["spin" | "spin-ahead" as kind]:
                torch.cuda.synchronize()  # so that the kernel begins when the event says
                self.begin_once(kind)
                if kind == "spin":
                    step = self.training.spinning_step
                else:
                    spin(self.options.spin_seconds)
            case ["slow", percent]:
                if not self.slowed:
                    self.note("fault", fault="slow", work_seconds=statistics.median(self.work_seconds))
                time.sleep(statistics.median(self.work_seconds) * float(percent) / 100)
        self.slowed = fault[:1] == ["slow"]
        began = time.monotonic()
        time.sleep(self.options.load_ms / 1000)
        loss = step(make_batch(self.step, self.device))
        self.work_seconds.append(time.monotonic() - began)
        return loss

    def wait_for_storage(self) -> None:
        while self.read_fault():
            time.sleep(0.02)

    def next_order(self) -> int:
        """The ranks' clocks would not agree on a step, so rank 0 decides."""
        now = time.monotonic()
        if self.rank != 0:
            return GO_ON
        if now - self.began > self.options.seconds:
            return FINISH
        if self.options.pauses and now - self.last_pause > self.options.pause_every:
            return 1 + self.pauses_made % len(self.options.pauses)
        return GO_ON

    def follow(self, loss: float, order: float) -> bool:
        """Returns whether to go on."""
        self.note("step")
        if time.monotonic() - self.last_print > 2:
            self.last_print = time.monotonic()
            self.say(f"step {self.step}, loss {loss:.3f}")
        # After a mismatch, the sum can be anything.
        if order in range(1, len(self.options.pauses) + 1):
            self.pause(*self.options.pauses[int(order) - 1])
        return order != FINISH

    def pause(self, kind: str, seconds: float) -> None:
        self.say(f"{kind} at step {self.step}")
        began = time.monotonic()
        if kind == "checkpoint":
            self.save(seconds)
        elif kind == "compile" or (kind == "recompile" and self.rank == 1):
            self.compile()
        elif kind == "evaluate" and self.rank == dist.get_world_size() - 1:
            self.evaluate(seconds)
        self.pauses_made += 1
        self.note("pause", kind=kind, number=self.pauses_made, seconds=time.monotonic() - began)
        dist.barrier()
        self.last_pause = time.monotonic()

    def save(self, seconds: float) -> None:
        """Each rank writes its own state, and then rank 0 takes so long to make the checkpoint the latest."""
        state = [self.training.model.state_dict(), self.training.optimizer.state_dict()]
        torch.save(state, self.folder / f"checkpoint-{self.step}-{self.rank}.pt")
        dist.barrier()
        if self.rank == 0:
            time.sleep(seconds)
            (self.folder / "latest.new").write_text(str(self.step))
            (self.folder / "latest.new").rename(self.folder / "latest")
            self.note("saved")

    def resume(self) -> None:
        if not (self.folder / "latest").exists():
            return
        self.step = int((self.folder / "latest").read_text())
        model, optimizer = torch.load(self.folder / f"checkpoint-{self.step}-{self.rank}.pt", weights_only=False)
        self.training.model.load_state_dict(model)
        self.training.optimizer.load_state_dict(optimizer)
        self.say(f"resumed from step {self.step}")
        self.note("resumed")

    def compile(self) -> None:
        """A block, forward and backward, for a length that no cache has seen."""
        inputs = torch.randn(BATCH, LENGTH + 8 * self.pauses_made, WIDTH, device=self.device)
        try:
            torch.compile(Block().to(self.device), dynamic=False)(inputs).sum().backward()
        except Exception:
            # The job's other pauses are still worth seeing on a host with no compiler.
            traceback.print_exc()
            self.note("compile-failed")

    def evaluate(self, seconds: float) -> None:
        block, until = Block().to(self.device), time.monotonic() + seconds
        with torch.no_grad():
            while time.monotonic() < until:
                block(torch.randn(BATCH, LENGTH, WIDTH, device=self.device)).mean().item()


def parse_pause(text: str) -> tuple[str, float]:
    kind, _, seconds = text.partition(":")
    if kind not in PAUSES:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(PAUSES)}")
    return kind, float(seconds or 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=MODES, help="a pipeline needs 4 ranks, and graphs need a GPU")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--seconds", type=float, default=900, help="from the first step to the last")
    parser.add_argument("--log-every", type=int, default=2, help="steps between readings of the loss")
    parser.add_argument("--load-ms", type=float, default=20, help="that the host takes to load a batch")
    parser.add_argument("--spin-seconds", type=float, default=6)
    parser.add_argument(
        "--pauses",
        nargs="+",
        type=parse_pause,
        default=[],
        help="taken in turn: checkpoint:SECONDS, compile (all ranks), recompile (one rank), evaluate:SECONDS (one)",
    )
    parser.add_argument("--pause-every", type=float, default=20, help="seconds of training between pauses")
    Rank(parser.parse_args()).run()


if __name__ == "__main__":
    main()
