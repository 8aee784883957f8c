// Prints the certificate of a modelled cluster with a few faults:   sample-certificate NODES BURN_SECONDS

#include <cstdio>

#include "tests/tools/certify/synthetic.hpp"
#include "tools/certify/certificate.hpp"

int main(int count, char** arguments) try {
  using namespace sanity;
  using namespace sanity::certify;
  if (count != 3) throw InputError("usage: sample-certificate NODES BURN_SECONDS");
  Evidence evidence = healthy_evidence(static_cast<int>(parse_integer(arguments[1], 4, 10'000)), 8,
                                       static_cast<double>(parse_integer(arguments[2], 1, 604'800)));
  replace_burn(evidence, "n2", "gpu5", {.heats_to_celsius = 93});
  replace_burn(evidence, "n1", "gpu2", {.ecc_per_second = 0.05});
  slow_down_link(evidence, "n3", 4);
  slow_down_disk(evidence, "n4", 3);
  std::puts(certificate_json(grade_evidence(evidence, {})).c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
