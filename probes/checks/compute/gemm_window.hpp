// Which products a GPU's figure comes from. docs/performance.md has the measurements behind the choice.
#pragma once

namespace sanity::probes::gemm_window {

constexpr int size = 8192;
constexpr int warm_up = 2;
// The power controller steps in after some 20 products, at a moment that differs from run to run.
constexpr int timed = 12;
// A marginal GPU errs at the power cap, so the products go on until it has been there for a while.
constexpr int after = 86;

}  // namespace sanity::probes::gemm_window
