#pragma once

#include <functional>

#include "tools/certify/evidence.hpp"

// Modelled evidence of H100 nodes n1, n2 and so on, which goes through the real recorder and the real grading.
namespace sanity::certify {

struct ModelledGpu {
  double tflops = 680;
  double heats_to_celsius =
      68;  // from 35; it is held at 87, and loses 2% of its rate for each degree that it would pass
  double ecc_per_second = 0;
};

// Calls `sample` for every half second.
void model_burn(const ModelledGpu& gpu, double length, const std::function<void(const probes::CurvePoint&)>& sample);

// Eight nodes to a rack and 32 to a switch.
Evidence healthy_evidence(int nodes, int gpus, double burn_seconds);

void replace_burn(Evidence& evidence, const std::string& node, const std::string& device, const ModelledGpu& gpu);
void slow_down_link(Evidence& evidence, const std::string& node, int times);
void slow_down_disk(Evidence& evidence, const std::string& node, int times);

}  // namespace sanity::certify
