"""A node with eight GPUs behind the scripted NVML of tests/probes/nvml, an RDMA port and a kernel log."""

import os
import shutil

import pytest

from programs import BUILD

STAND_IN = BUILD / "tests/probes/nvml/libnvml-new-driver.so"
PORT = "sys/class/infiniband/mlx5_0/ports/1"


class MadeUpNode:
    def __init__(self, root):
        if not STAND_IN.exists():
            pytest.skip(f"{STAND_IN} is not built")
        self.root = root
        self.environment = os.environ | {"LD_LIBRARY_PATH": str(root / "lib")}
        self.script("")
        shutil.copy(STAND_IN, root / "lib/libnvidia-ml.so.1")
        for gpu in range(8):
            address = f"0000:{gpu + 1}1:00.0"
            self.write(f"sys/bus/pci/devices/{address}/vendor", "0x10de\n")
            self.write(f"sys/bus/pci/devices/{address}/class", "0x030200\n")
            self.write(f"proc/driver/nvidia/gpus/{address}/information", f"Device Minor: \t {7 - gpu}\n")
        for name in ("stat", "meminfo", "net"):
            (root / "proc" / name).symlink_to(f"/proc/{name}")
        self.write("dev/kmsg", "")
        self.write(f"{PORT}/state", "4: ACTIVE\n")
        self.write(f"{PORT}/rate", "400 Gb/sec (4X NDR)\n")
        self.write(f"{PORT}/counters/port_xmit_data", "1000\n")
        self.write(f"{PORT}/counters/link_downed", "2\n")
        self.write(f"{PORT}/counters/symbol_error", "N/A (no PMA)\n")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def script(self, text):
        """A process reads it when it first calls the library."""
        self.write("lib/nvml.script", text)

    def log(self, message, priority=4):
        with (self.root / "dev/kmsg").open("a") as log:
            log.write(f"{priority},1,1000000,-;{message}\n")
