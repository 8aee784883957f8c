#include <algorithm>

#include "kernels/training/bf16x8.cuh"
#include "kernels/training/columns.hpp"

namespace sanity::kernels {
namespace {

// A block takes a strip of columns, and in it every so-manyth band of rows.
constexpr int strip_columns = 64;
constexpr int band_rows = block_threads * 8 / strip_columns;

// The idle blocks are more strips, ahead of the first.
dim3 strips_of(Extent extent, unsigned idle_blocks) {
  constexpr int most_blocks = column_scratch / 2 / strip_columns;
  const int strips = (extent.columns + strip_columns - 1) / strip_columns;
  const int bands = (extent.rows + band_rows - 1) / band_rows;
  return {idle_blocks + strips, static_cast<unsigned>(std::clamp(most_blocks / strips, 1, (bands + 3) / 4))};
}

__device__ int own_column(int strip) {
  return strip * strip_columns + threadIdx.x * 8 % strip_columns;
}

template <typename Visit>
__device__ void down_own_column(Extent extent, int strip, Visit visit) {
#pragma unroll 2
  for (int row = blockIdx.y * band_rows + threadIdx.x * 8 / strip_columns; row < extent.rows;
       row += gridDim.y * band_rows) {
    visit(row, static_cast<std::size_t>(row) * extent.columns + own_column(strip));
  }
}

struct Terms {
  Bf16x8 first;
  Bf16x8 second;
};

// `prepare` is given a thread's first column, and returns what is called for each of its rows.
template <typename Prepare>
__global__ void map_kernel(Extent extent, int idle_blocks, Prepare prepare) {
  const int strip = blockIdx.x - idle_blocks;
  if (strip >= 0 && own_column(strip) < extent.columns) down_own_column(extent, strip, prepare(own_column(strip)));
}

template <typename Prepare>
__global__ void partial_sums_kernel(Extent extent, int idle_blocks, Prepare prepare, float* partial) {
  __shared__ float band[2][band_rows * strip_columns];
  const int strip = blockIdx.x - idle_blocks;
  if (strip < 0) return;
  Terms sums{};
  if (own_column(strip) < extent.columns) {
    const auto terms_of = prepare(own_column(strip));
    down_own_column(extent, strip, [&](int row, std::size_t offset) {
      const Terms terms = terms_of(row, offset);
      sums = {sums.first + terms.first, sums.second + terms.second};
    });
  }
  for (int i = 0; i < 8; ++i) {
    band[0][threadIdx.x * 8 + i] = sums.first[i];
    band[1][threadIdx.x * 8 + i] = sums.second[i];
  }
  __syncthreads();
  const unsigned which = threadIdx.x / strip_columns;
  const int column = strip * strip_columns + threadIdx.x % strip_columns;
  if (which >= 2 || column >= extent.columns) return;
  float sum = 0;
  for (int row = 0; row < band_rows; ++row) sum += band[which][row * strip_columns + threadIdx.x % strip_columns];
  partial[(2 * column + which) * gridDim.y + blockIdx.y] = sum;
}

// Sums two terms down every column, and gives each column's sums to `finish`.
template <typename Prepare, typename Finish>
cudaError_t reduce_columns(Extent extent, float* scratch, ShiftedStream stream, Prepare prepare, Finish finish) {
  const dim3 grid = strips_of(extent, stream.idle_blocks);
  const int parts = grid.y;
  partial_sums_kernel<<<grid, block_threads, 0, stream>>>(extent, stream.idle_blocks, prepare, scratch);
  return for_warps(extent.columns, stream, [=] __device__(int column, int lane) {
    float first = 0;
    float second = 0;
    for (int part = lane; part < parts; part += 32) {
      first += scratch[2 * column * parts + part];
      second += scratch[(2 * column + 1) * parts + part];
    }
    first = warp_sum(first);
    second = warp_sum(second);
    if (lane == 0) finish(column, first, second);
  });
}

template <typename Prepare>
cudaError_t map_columns(Extent extent, ShiftedStream stream, Prepare prepare) {
  map_kernel<<<strips_of(extent, stream.idle_blocks), block_threads, 0, stream>>>(extent, stream.idle_blocks, prepare);
  return cudaGetLastError();
}

__device__ void put(Gradient gradient, int column, float sum) {
  gradient.values[column] = gradient.add ? gradient.values[column] + sum : sum;
}

struct ColumnMoments {
  __device__ explicit ColumnMoments(const Moments* first) {
    mean = each([&](int i) { return first[i].mean; });
    scale = each([&](int i) { return first[i].scale; });
  }

  __device__ Bf16x8 normalise(const Bf16x8& x) const {
    return each([&](int i) { return (x[i] - mean[i]) * scale[i]; });
  }

  Bf16x8 mean;
  Bf16x8 scale;
};

}  // namespace

cudaError_t sum_columns(const Bf16* dy, Extent extent, float* scratch, Gradient sums, ShiftedStream stream) {
  return reduce_columns(
      extent, scratch, stream,
      [=] __device__(int) { return [=](int, std::size_t offset) { return Terms{load(dy + offset), {}}; }; },
      [=] __device__(int column, float sum, float) { put(sums, column, sum); });
}

cudaError_t norm_rows_gradients(const Bf16* x, Extent extent, const Moments* moments, const Bf16* dy, float* scratch,
                                Gradient gain, Gradient bias, ShiftedStream stream) {
  const auto terms = [=] __device__(int) {
    return [=](int row, std::size_t offset) {
      const Moments own = moments[row];
      const Bf16x8 v = load(x + offset);
      const Bf16x8 d = load(dy + offset);
      return Terms{each([&](int i) { return d[i] * (v[i] - own.mean) * own.scale; }), d};
    };
  };
  return reduce_columns(extent, scratch, stream, terms, [=] __device__(int column, float for_gain, float for_bias) {
    put(gain, column, for_gain);
    put(bias, column, for_bias);
  });
}

cudaError_t batch_norm(const BatchNorm& given, const Bf16* bypass, float* scratch, ShiftedStream stream) {
  const BatchNorm norm = given;
  const auto powers = [=] __device__(int) {
    return [=](int, std::size_t offset) {
      const Bf16x8 v = load(norm.x + offset);
      return Terms{v, each([&](int i) { return v[i] * v[i]; })};
    };
  };
  const cudaError_t error =
      reduce_columns(norm.extent, scratch, stream, powers, [=] __device__(int column, float sum, float squares) {
        const float mean = sum / norm.extent.rows;
        norm.moments[column] = {mean, rsqrtf(fmaxf(squares / norm.extent.rows - mean * mean, 0) + norm_epsilon)};
      });
  if (error != cudaSuccess) return error;
  return map_columns(norm.extent, stream, [=] __device__(int column) {
    const ColumnMoments moments(norm.moments + column);
    const Bf16x8 gain = load(norm.gain + column);
    const Bf16x8 bias = load(norm.bias + column);
    return [=](int, std::size_t offset) {
      const Bf16x8 n = moments.normalise(load(norm.x + offset));
      const Bf16x8 y = load_if(bypass, offset) + each([&](int i) { return n[i] * gain[i] + bias[i]; });
      // Unlike fmaxf, this keeps a NaN.
      store(norm.y + offset, each([&](int i) { return norm.relu && y[i] < 0 ? 0.0F : y[i]; }));
    };
  });
}

cudaError_t batch_norm_back(const BatchNorm& given, Bf16* dy, const Bf16* more, float* scratch, float* gain_gradient,
                            float* bias_gradient, Bf16* dx, ShiftedStream stream) {
  const BatchNorm norm = given;
  const auto terms = [=] __device__(int column) {
    const ColumnMoments moments(norm.moments + column);
    return [=](int, std::size_t offset) {
      const Bf16x8 n = moments.normalise(load(norm.x + offset));
      const Bf16x8 y = load_if(norm.relu ? norm.y : nullptr, offset);
      const Bf16x8 whole = load(dy + offset) + load_if(more, offset);
      const Bf16x8 d = each([&](int i) { return norm.relu && y[i] <= 0 ? 0.0F : whole[i]; });
      if (norm.relu || more) store(dy + offset, d);
      return Terms{each([&](int i) { return d[i] * n[i]; }), d};
    };
  };
  const cudaError_t error =
      reduce_columns(norm.extent, scratch, stream, terms, [=] __device__(int column, float for_gain, float for_bias) {
        gain_gradient[column] = for_gain;
        bias_gradient[column] = for_bias;
      });
  if (error != cudaSuccess) return error;
  return map_columns(norm.extent, stream, [=] __device__(int column) {
    const ColumnMoments moments(norm.moments + column);
    const Bf16x8 gain = load(norm.gain + column);
    const Bf16x8 slope = load(gain_gradient + column);
    const Bf16x8 level = load(bias_gradient + column);
    const float share = 1.0F / norm.extent.rows;
    return [=](int, std::size_t offset) {
      const Bf16x8 n = moments.normalise(load(norm.x + offset));
      const Bf16x8 d = load(dy + offset);
      store(dx + offset,
            each([&](int i) { return (d[i] - (level[i] + n[i] * slope[i]) * share) * gain[i] * moments.scale[i]; }));
    };
  });
}

}  // namespace sanity::kernels
