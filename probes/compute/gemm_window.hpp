#pragma once

// Which products a GPU's figure comes from. docs/performance.md has the measurements behind the choice.
namespace sanity::gemm_window {

constexpr int size = 8192;
constexpr int warm_up = 2;
constexpr int timed = 16;

}  // namespace sanity::gemm_window
