// The options of `sanity-check certify`.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sanity::certify {

// As they were typed.
struct CertifyOptions {
  std::string config;
  std::vector<std::string> nodes;
  std::string reservation;
  std::string wait;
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
  bool agent = false;        // this is the process on one of the nodes
  bool outside_job = false;  // and it is root's, in no job
};

// Returns the exit status. Throws InputError for bad usage.
int run_certify(const CertifyOptions& options);

}  // namespace sanity::certify
