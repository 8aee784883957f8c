"""against_pytorch.py TRAINING_DUMP: both architectures' losses and gradients against PyTorch's, over several steps.

The truth is PyTorch in fp32, from the same weights and batch. What bf16 costs is shown by PyTorch's own run under
autocast, and every tensor of every step may stray from the truth by half as much again, and 1%.
"""

import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

SKIPPED = 77
STEPS = 3

try:
    import reference
    import torch
except ImportError as error:
    print(f"needs PyTorch and torchvision: {error}")
    sys.exit(SKIPPED)


class Dump:
    def __init__(self, program, name, folder):
        self.folder = Path(folder)
        self.lines = defaultdict(list)
        for line in subprocess.check_output([program, name, str(STEPS), folder], text=True).splitlines():
            key, *words = line.split()
            self.lines[key].append(words)
        self.shape = [int(word) for word in self.lines["shape"][0]]
        self.offsets = {tensor: int(offset) for tensor, offset in self.lines["tensor"]}

    def read(self, name, dtype=torch.float32):
        path = self.folder / name
        return torch.from_file(str(path), size=path.stat().st_size // dtype.itemsize, dtype=dtype).to(reference.DEVICE)

    def tensors(self, name, model):
        row = self.read(name)
        assert set(self.offsets) == set(dict(model.named_parameters()))
        for tensor, parameter in model.named_parameters():
            # Filters are channels-last on both sides.
            yield parameter, row[self.offsets[tensor] :].as_strided(parameter.shape, parameter.stride())


def gpt(dump):
    text = dump.read("text", torch.int32).long().view(dump.shape[-1] + 1, -1).T
    return (lambda: reference.gpt(*dump.shape)), (text[:, :-1], text[:, 1:].flatten())


def resnet(dump):
    pixels = dump.read("pixels", torch.bfloat16).float().view(-1, dump.shape[0], dump.shape[0], 3)
    return reference.resnet, (pixels.permute(0, 3, 1, 2), dump.read("labels", torch.int32).long())


def start(dump, make):
    model = make()
    for parameter, values in dump.tensors("weights", model):
        parameter.data.copy_(values)
    return model, reference.optimiser_for(model, *map(float, dump.lines["schedule"][0]))


def distance(found, truth):
    return ((found - truth).norm() / truth.norm()).item()


def compare(name, dump, make, batch):
    """Returns what is out of bounds."""
    exact, rounded = start(dump, make), start(dump, make)
    wrong = []
    for step in range(STEPS):
        loss = float(dump.lines["loss"][step][0])
        true_loss = reference.train_step(*exact, [batch], autocast=False).item()
        their_loss = reference.train_step(*rounded, [batch], autocast=True).item()
        if not abs(loss - true_loss) <= 2 * abs(their_loss - true_loss) + 0.002 * true_loss:
            wrong.append(f"{name} step {step + 1}: loss {loss}, not {true_loss}")
        errors = {
            tensor: (distance(ours, truth.grad), distance(theirs.grad, truth.grad))
            for (truth, ours), (tensor, theirs) in zip(
                dump.tensors(f"gradients-{step}", exact[0]), rounded[0].named_parameters(), strict=True
            )
        }
        wrong += [
            f"{name} step {step + 1}: {tensor} is {ours:.1%} off, and PyTorch's bf16 {theirs:.1%}"
            for tensor, (ours, theirs) in errors.items()
            if not ours <= 1.5 * theirs + 0.01
        ]
        table = torch.tensor(list(errors.values()))
        (median, their_median), (worst, their_worst) = table.median(0).values, table.max(0).values
        print(
            f"{name} step {step + 1}: loss {loss:.4f} (fp32 {true_loss:.4f}, bf16 {their_loss:.4f}); "
            f"{len(errors)} gradients are off by a median of {median:.2%} and at most {worst:.2%} "
            f"(bf16: {their_median:.2%}, {their_worst:.2%})"
        )
    return wrong


def main(program):
    torch.backends.cudnn.allow_tf32 = False
    wrong = []
    for prepare in (gpt, resnet):
        with tempfile.TemporaryDirectory() as folder:
            dump = Dump(program, prepare.__name__, folder)
            wrong += compare(prepare.__name__, dump, *prepare(dump))
    assert not wrong, "\n".join([f"{len(wrong)} are out of bounds:", *wrong[:40]])


if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("needs a GPU")
        sys.exit(SKIPPED)
    main(sys.argv[1])
