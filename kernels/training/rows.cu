#include "kernels/training/bf16x8.cuh"
#include "kernels/training/rows.hpp"

namespace sanity::kernels {
namespace {

// One lane's share of a row. A warp passes over its row several times, and finds it in the cache again.
struct RowShare {
  __device__ RowShare(Extent extent, int row, int lane)
      : start(static_cast<std::size_t>(row) * extent.columns), first(8 * lane), columns(extent.columns) {}

  template <typename Visit>
  __device__ void visit(Visit at_column) const {
#pragma unroll 4
    for (int column = first; column < columns; column += 8 * 32) at_column(column);
  }

  template <typename Terms>
  __device__ float sum(Terms terms) const {
    float total = 0;
    visit([&](int column) { total += terms(column).sum(); });
    return warp_sum(total);
  }

  template <typename Values>
  __device__ float log_sum_exp(Values values) const {
    float greatest = -INFINITY;
    visit([&](int column) {
      for (const float value : values(column).at) greatest = fmaxf(greatest, value);
    });
    greatest = warp_max(greatest);
    return greatest + __logf(sum([&](int column) {
             const Bf16x8 v = values(column);
             return each([&](int i) { return __expf(v[i] - greatest); });
           }));
  }

  std::size_t start;
  int first;
  int columns;
};

}  // namespace

cudaError_t norm_rows(const Bf16* x, Extent extent, const float* gain, const float* bias, Moments* moments, Bf16* y,
                      ShiftedStream stream) {
  return for_warps(extent.rows, stream, [=] __device__(int row, int lane) {
    const RowShare share(extent, row, lane);
    const float mean = share.sum([&](int column) { return load(x + share.start + column); }) / extent.columns;
    const float squares = share.sum([&](int column) {
      const Bf16x8 v = load(x + share.start + column);
      return each([&](int i) { return (v[i] - mean) * (v[i] - mean); });
    });
    const float scale = rsqrtf(squares / extent.columns + norm_epsilon);
    if (lane == 0) moments[row] = {mean, scale};
    share.visit([&](int column) {
      const Bf16x8 v = load(x + share.start + column);
      const Bf16x8 g = load(gain + column);
      const Bf16x8 b = load(bias + column);
      store(y + share.start + column, each([&](int i) { return (v[i] - mean) * scale * g[i] + b[i]; }));
    });
  });
}

cudaError_t norm_rows_back(const Bf16* x, Extent extent, const float* gain, const Moments* moments, const Bf16* dy,
                           const Bf16* bypass, Bf16* dx, ShiftedStream stream) {
  return for_warps(extent.rows, stream, [=] __device__(int row, int lane) {
    const RowShare share(extent, row, lane);
    const Moments own = moments[row];
    const auto normed = [&](int column) {
      const Bf16x8 v = load(x + share.start + column);
      return each([&](int i) { return (v[i] - own.mean) * own.scale; });
    };
    const auto gained = [&](int column) {
      const Bf16x8 d = load(dy + share.start + column);
      const Bf16x8 g = load(gain + column);
      return each([&](int i) { return d[i] * g[i]; });
    };
    float level = 0;
    float slope = 0;
    share.visit([&](int column) {
      const Bf16x8 n = normed(column);
      const Bf16x8 d = gained(column);
      level += d.sum();
      slope += each([&](int i) { return d[i] * n[i]; }).sum();
    });
    level = warp_sum(level) / extent.columns;
    slope = warp_sum(slope) / extent.columns;
    share.visit([&](int column) {
      const Bf16x8 n = normed(column);
      const Bf16x8 d = gained(column);
      store(dx + share.start + column, load_if(bypass, share.start + column) +
                                           each([&](int i) { return (d[i] - level - n[i] * slope) * own.scale; }));
    });
  });
}

cudaError_t causal_softmax(Bf16* scores, Extent extent, ShiftedStream stream) {
  return for_warps(extent.rows, stream, [=] __device__(int row, int lane) {
    const RowShare share(extent, row, lane);
    const int last = row % extent.columns;
    const auto masked = [&](int column) {
      const Bf16x8 v = column <= last ? load(scores + share.start + column) : Bf16x8{};
      return each([&](int i) { return column + i <= last ? v[i] : -INFINITY; });
    };
    const float total = share.log_sum_exp(masked);
    share.visit([&](int column) {
      const Bf16x8 v = masked(column);
      store(scores + share.start + column, each([&](int i) { return __expf(v[i] - total); }));
    });
  });
}

cudaError_t causal_softmax_back(const Bf16* weights, Extent extent, Bf16* gradient, ShiftedStream stream) {
  return for_warps(extent.rows, stream, [=] __device__(int row, int lane) {
    const RowShare share(extent, row, lane);
    const auto weighted = [&](int column, float less) {
      if (column > row % extent.columns) return Bf16x8{};
      const Bf16x8 w = load(weights + share.start + column);
      const Bf16x8 d = load(gradient + share.start + column);
      return each([&](int i) { return w[i] * (d[i] - less); });
    };
    const float mean = share.sum([&](int column) { return weighted(column, 0); });
    share.visit([&](int column) { store(gradient + share.start + column, weighted(column, mean)); });
  });
}

cudaError_t total_logits(Logits logits, float* totals, ShiftedStream stream) {
  return for_warps(logits.extent.rows, stream, [=] __device__(int row, int lane) {
    const RowShare share(logits.extent, row, lane);
    const float total = share.log_sum_exp([&](int column) { return load(logits.values + share.start + column); });
    if (lane < logits.parts) totals[lane * logits.extent.rows + row] = lane == logits.part ? total : 0;
  });
}

cudaError_t cross_entropy(Logits logits, const float* totals, const int* targets, float weight, float* losses,
                          ShiftedStream stream) {
  return for_warps(logits.extent.rows, stream, [=] __device__(int row, int lane) {
    const RowShare share(logits.extent, row, lane);
    const float part = lane < logits.parts ? totals[lane * logits.extent.rows + row] : -INFINITY;
    const float greatest = warp_max(part);
    const float total = greatest + __logf(warp_sum(__expf(part - greatest)));
    const int target = targets[row] - logits.part * logits.extent.columns;
    const float loss = share.sum([&](int column) {
      const Bf16x8 v = load(logits.values + share.start + column);
      store(logits.values + share.start + column,
            each([&](int i) { return (__expf(v[i] - total) - (column + i == target ? 1.0F : 0.0F)) * weight; }));
      return each([&](int i) { return column + i == target ? total - v[i] : 0.0F; });
    });
    if (lane == 0) losses[row] = loss * weight;
  });
}

}  // namespace sanity::kernels
