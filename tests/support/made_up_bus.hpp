// A made-up /sys with GPUs, PCIe switches and RDMA adapters. Every link is a healthy Gen5 x16.
#pragma once

#include <vector>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tests/support/scratch.hpp"

namespace sanity {

class MadeUpBus {
 public:
  explicit MadeUpBus(const Scratch& root) : root_(root) {}

  // Each returns a device's folder. Switches 0 to 3 are on the first processor.
  fs::path behind_switch(int number, int port, int function = 0) const {
    const int first = 16 * number + 23;
    return make(number / 4 % 2, fmt::format("pci0000:{:02x}", first),
                {address(0, first, 1), address(0, first + 1, 0), address(0, first + 2, port),
                 address(0, first + 3 + port, 0, function)});
  }
  fs::path on_root_port(int number, int processor, int function = 0) const {
    return make(processor, fmt::format("pci{:04x}:00", number + 1),
                {address(number + 1, 0, 0), address(number + 1, 1, 0, function)});
  }

  void add_gpu(const fs::path& device) {
    root_.write(device / "vendor", "0x10de\n");
    root_.write(device / "class", "0x030200\n");
    fs::create_directories(root_.path() / "sys/bus/pci/devices");
    fs::create_directory_symlink(device, root_.path() / "sys/bus/pci/devices" / device.filename());
    gpus_.push_back(device.filename());
  }

  void add_port(const std::string& name, const fs::path& device, int gbps = 400,
                const std::string& link_layer = "InfiniBand") {
    set(name, "state", "4: ACTIVE");
    set(name, "phys_state", "5: LinkUp");
    set(name, "rate", fmt::format("{} Gb/sec", gbps));
    set(name, "link_layer", link_layer);
    set(name, "pkeys/0", "0xffff");
    root_.write(adapter(name) / "node_guid",
                fmt::format("0000:0000:0000:{:04x}\n", link_layer == "Unknown" ? 0 : ++guids_));
    fs::create_directory_symlink(device, adapter(name) / "device");
  }

  // RoCE's table, with a hole in it. Index 5 is the one to use.
  void add_gids(const std::string& name, const std::string& interface) const {
    const auto gids = {"fe80:0000:0000:0000:0200:00ff:fe00:0001", "0000:0000:0000:0000:0000:0000:0000:0000",
                       "0000:0000:0000:0000:0000:ffff:c000:0201"};
    for (int index = 0; index < 6; ++index) {
      set(name, fmt::format("gids/{}", index), gids.begin()[index / 2]);
      if (index / 2 == 1) continue;
      set(name, fmt::format("gid_attrs/types/{}", index), index % 2 == 0 ? "IB/RoCE v1" : "RoCE v2");
      set(name, fmt::format("gid_attrs/ndevs/{}", index), interface);
    }
  }

  // Eight GPUs with the rails mlx5_0 to 7, two storage ports that are as fast, and an unused port.
  void add_hgx() {
    for (int gpu = 0; gpu < 8; ++gpu) {
      add_gpu(behind_switch(gpu, 0));
      add_port(fmt::format("mlx5_{}", gpu), behind_switch(gpu, 1));
    }
    for (const int port : {8, 9, 10}) add_port(fmt::format("mlx5_{}", port), on_root_port(port, port % 2));
    set("mlx5_10", "state", "1: DOWN");
  }

  void add_p5() {
    for (int gpu = 0; gpu < 8; ++gpu) {
      add_gpu(behind_switch(gpu, 0));
      for (int port = 0; port < 4; ++port)
        add_port(fmt::format("efa_{}", 4 * gpu + port), behind_switch(gpu, 1 + port), 100, "Unknown");
    }
  }

  // The configuration space, with error reporting and then one more extended capability.
  void give_capability(const fs::path& device, char capability, std::uint16_t control) const {
    std::string config(4096, '\0');
    config.replace(0x100, 4, {'\x01', '\x00', '\x01', '\x17'});
    config[0x170] = capability;
    config.replace(0x176, 2, {static_cast<char>(control % 256), static_cast<char>(control / 256)});
    root_.write(device / "config", config);
  }

  const Lines& gpus() const { return gpus_; }
  fs::path adapter(const std::string& name) const { return root_.path() / "sys/class/infiniband" / name; }
  void set(const std::string& name, const std::string& file, const std::string& text) const {
    root_.write(adapter(name) / "ports/1" / file, text + "\n");
  }

  Lines bus_ids(const std::vector<int>& gpus) const {
    Lines ids;
    for (const int gpu : gpus) ids.push_back(gpus_.at(gpu));
    return ids;
  }

 private:
  static std::string address(int domain, int bus, int device, int function = 0) {
    return fmt::format("{:04x}:{:02x}:{:02x}.{}", domain, bus, device, function);
  }

  fs::path make(int processor, const std::string& host_bridge, const Lines& addresses) const {
    fs::path folder = root_.path() / "sys/devices" / host_bridge;
    for (const std::string& name : addresses) {
      folder /= name;
      if (fs::exists(folder)) continue;
      root_.write(folder / "numa_node", fmt::format("{}\n", processor));
      for (const std::string kind : {"current", "max"}) {
        root_.write(folder / (kind + "_link_speed"), "32.0 GT/s PCIe\n");
        root_.write(folder / (kind + "_link_width"), "16\n");
      }
    }
    return folder;
  }

  const Scratch& root_;
  Lines gpus_;
  int guids_ = 0;
};

}  // namespace sanity
