// Which of the remedies that a driver asks for the site lets us carry out, and how often.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace sanity::inline core {

struct RemedySettings {
  bool gpu_reset = false;
  bool reboot = false;
  std::vector<std::string> reset_command;  // empty for nvidia-smi
  std::vector<std::string> stop_services;  // systemd's units that hold the GPUs open, besides our exporter
  std::chrono::seconds reset_timeout = std::chrono::minutes(5);
  std::chrono::seconds timeout = std::chrono::minutes(30);  // for a node to pass its retest, from the remedy's start
  int max_at_once = 2;
  int max_per_node = 2;  // within the window
  std::chrono::seconds window = std::chrono::days(7);

  bool any() const { return gpu_reset || reboot; }
};

}  // namespace sanity::inline core
