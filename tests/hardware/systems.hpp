// The systems that users own and we do not: what their nodes look like, and how fast they are when healthy.
#pragma once

#include <string>
#include <vector>

#include "tests/support/made_up_bus.hpp"

namespace sanity::hardware {

// In TFLOP/s and GB/s. None comes from the product's own tables. Those of whole HGX and GB200 nodes are published in
// stas00/ml-engineering and Azure's health checks. The rest, and all shares but the HGX boards', are estimates.
struct Rates {
  double gemm = 0;
  double memory = 0;
  double peer_copy = 0;  // 0 without NVLink
  double within = 0;     // the bus bandwidth of an all-reduce that needs no NIC
  double of_rails = 0;   // the share of the rails' line rate that a ring reaches
};

struct System {
  std::string name;
  std::string model;
  std::string nvml;  // the stand-in's script
  void (*build)(MadeUpBus&, const Scratch&);
  Rates rates;
  std::vector<int> leaves;  // how many of the job's nodes are under each leaf switch
  std::vector<int> job_gpus;
  bool cliques = false;  // NVLink joins the nodes under one leaf
  bool efa = false;
  bool in_vm = false;

  bool has_nvswitch() const { return rates.peer_copy > 0; }
};

const std::vector<System>& systems();

}  // namespace sanity::hardware
