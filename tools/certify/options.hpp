// The options of `sanity-check certify`.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sanity::certify {

// As they were typed.
struct CertifyOptions {
  std::string config;
  std::string nodes;
  std::string partition;
  std::string duration = "10m";
  std::string output;
  std::string device = "auto";
  std::string storage_dir;
  std::string rack_map;
  std::optional<double> inlet_celsius;
  std::vector<std::string> skip;
  std::vector<std::string> settings;
  std::vector<std::string> slurm_options;
  std::vector<std::string> compare;
  std::string draw;
  bool drain = false;
  bool json = false;
  bool html = false;
  bool agent = false;  // this is the process on one of the nodes
};

// Returns the exit status. Throws InputError for bad usage.
int run_certify(const CertifyOptions& options);

}  // namespace sanity::certify
