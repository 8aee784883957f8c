#pragma once

#include "tests/probes/nvml/node.hpp"

namespace sanity::probes {

// Eight GPUs at 0000:11:00.0 to 0000:81:00.0, all of them the job's, behind the stand-in of stand_in/script.hpp.
class GpuNode : public Node {
 protected:
  GpuNode() : Node("gpu", SANITY_WORKERS "/worker-nvml") {
    order.selection.kind = DeviceKind::cuda;
    context.gres_gpus = 8;
    environment["LD_LIBRARY_PATH"] = root.path() / "lib";
    script("");
    install_driver("new");
    for (int gpu = 0; gpu < 8; ++gpu) {
      const std::string minor = std::to_string(7 - gpu);
      plug(address(gpu), "0x10de", "0x030200");
      root.write("proc/driver/nvidia/gpus/" + address(gpu) + "/information",
                 "Model: \t\t NVIDIA H200\nDevice Minor: \t " + minor + "\nGPU Excluded:\t No\n");
      root.write("dev/nvidia" + minor, "");
    }
    plug("0000:05:00.0", "0x10de", "0x068000");  // an NVSwitch
    plug("0000:02:00.0", "0x1a03", "0x030000");  // the console
  }

  static std::string address(int gpu) { return "0000:" + std::to_string(gpu + 1) + "1:00.0"; }
  static std::string on_bus(int gpu) { return "sys/bus/pci/devices/" + address(gpu); }

  void plug(const std::string& where, const std::string& vendor, const std::string& kind) {
    root.write("sys/bus/pci/devices/" + where + "/vendor", vendor + "\n");
    root.write("sys/bus/pci/devices/" + where + "/class", kind + "\n");
  }
  void remove(const std::string& path) { std::filesystem::remove_all(root.path() / path); }
  void script(const std::string& lines) { root.write("lib/nvml.script", lines); }
  void give_job(GpuNumbering numbering, std::vector<std::string> ids) {
    order.selection = {DeviceKind::cuda, numbering, std::move(ids)};
  }

  void install_driver(const std::string& age) {
    remove("lib/libnvidia-ml.so.1");
    std::filesystem::create_symlink(SANITY_STAND_INS "/libnvml-" + age + "-driver.so",
                                    root.path() / "lib/libnvidia-ml.so.1");
  }
};

}  // namespace sanity::probes
