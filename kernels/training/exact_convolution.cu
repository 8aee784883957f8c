#include "kernels/mismatch.cuh"
#include "kernels/training/exact_convolution.hpp"

namespace sanity::kernels {
namespace {

enum class Role : std::uint8_t { x, filter, y };

// An element of a tensor, as the data has it. No batch has 2^32 elements, and dividing 64 bits is slow.
struct TensorPlace {
  __device__ TensorPlace(Images tensor, unsigned offset, Role role, bool moved)
      : outer(offset / tensor.channels / (tensor.side * tensor.side)),
        pixel(offset / tensor.channels % (tensor.side * tensor.side)),
        channel((offset + (moved ? tensor.channels / 3 : 0)) % tensor.channels) {
    if (moved && role == Role::filter) outer = (outer + tensor.count / 3) % tensor.count;
  }

  int outer;  // the image, or the filter's output channel
  int pixel;
  int channel;
};

// Some of cuDNN's kernels keep partial sums in bf16, and do not say so. So a sum has only this many terms that are not
// zero, of numbers from -2 to 2, and needs no rounding.
constexpr int most_terms = 63;
constexpr int convolution_sum_bits = 8;

struct ExactTensors {
  __device__ int number(Role role, unsigned index) const {
    return static_cast<int>(((patterns::noise(data + static_cast<int>(role), index) >> 32U) * 5) >> 32U) - 2;
  }
  __device__ int sign(int image) const { return patterns::noise(data + 3, image) % 2 == 0 ? 1 : -1; }
  __device__ int taps() const { return shape.window * shape.window; }
  __device__ int pixels() const { return shape.output().side * shape.output().side; }

  // The terms that count are evenly spaced, from a first one that differs from channel to channel of the result.
  __device__ int spacing() const {
    int terms = shape.images * pixels();
    if (unknown != Unknown::filter_gradient)
      terms = taps() * (unknown == Unknown::output ? shape.inputs : shape.outputs);
    return (terms + most_terms - 1) / most_terms;
  }
  __device__ int first_term(int channel) const {
    return static_cast<unsigned>(patterns::noise(data + 4, channel)) % spacing();
  }
  __device__ bool counts(int term, int channel) const { return term % spacing() == first_term(channel); }

  __device__ int x(int image, int pixel, int input) const {
    return sign(image) * number(Role::x, pixel * shape.inputs + input);
  }
  __device__ int y(int image, int pixel, int output) const {
    if (unknown == Unknown::filter_gradient && !counts(image * pixels() + pixel, output)) return 0;
    return sign(image) * number(Role::y, pixel * shape.outputs + output);
  }
  __device__ int filter(int output, int tap, int input) const {
    const bool kept = unknown == Unknown::output ? counts(tap * shape.inputs + input, output)
                                                 : counts(tap * shape.outputs + output, input);
    return kept ? number(Role::filter, (output * taps() + tap) * shape.inputs + input) : 0;
  }

  // The input's pixel that an output's pixel sees through a tap; negative in the padding.
  __device__ int seen_by(int pixel, int tap) const {
    const int side = shape.output().side;
    const int row = pixel / side * shape.stride + tap / shape.window - shape.window / 2;
    const int column = pixel % side * shape.stride + tap % shape.window - shape.window / 2;
    return row < 0 || row >= shape.side || column < 0 || column >= shape.side ? -1 : row * shape.side + column;
  }

  // The other way round; negative if none does.
  __device__ int seeing(int pixel, int tap) const {
    const int side = shape.output().side;
    const int row = pixel / shape.side - tap / shape.window + shape.window / 2;
    const int column = pixel % shape.side - tap % shape.window + shape.window / 2;
    const auto is_met = [&](int place) {
      return place >= 0 && place % shape.stride == 0 && place / shape.stride < side;
    };
    return is_met(row) && is_met(column) ? row / shape.stride * side + column / shape.stride : -1;
  }

  // This and the next are of an image whose sign is positive.
  __device__ int output(TensorPlace place) const {
    int sum = 0;
    for (int term = first_term(place.channel); term < taps() * shape.inputs; term += spacing()) {
      const int tap = term / shape.inputs;
      const int input = term % shape.inputs;
      if (const int seen = seen_by(place.pixel, tap); seen >= 0)
        sum += x(0, seen, input) * filter(place.channel, tap, input);
    }
    return sign(0) * sum;
  }

  __device__ int input_gradient(TensorPlace place) const {
    int sum = 0;
    for (int term = first_term(place.channel); term < taps() * shape.outputs; term += spacing()) {
      const int tap = term / shape.outputs;
      const int output = term % shape.outputs;
      if (const int pixel = seeing(place.pixel, tap); pixel >= 0)
        sum += y(0, pixel, output) * filter(output, tap, place.channel);
    }
    return sign(0) * sum;
  }

  __device__ int filter_gradient(TensorPlace place) const {
    int sum = 0;
    for (int term = first_term(place.outer); term < shape.images * pixels(); term += spacing()) {
      const int image = term / pixels();
      const int pixel = term % pixels();
      if (const int seen = seen_by(pixel, place.pixel); seen >= 0)
        sum += y(image, pixel, place.outer) * x(image, seen, place.channel);
    }
    return sum;
  }

  __device__ int element(Role role, TensorPlace place) const {
    if (role == Role::filter) return filter(place.outer, place.pixel, place.channel);
    return role == Role::x ? x(place.outer, place.pixel, place.channel) : y(place.outer, place.pixel, place.channel);
  }

  ConvolutionShape shape;
  Unknown unknown;
  std::uint64_t data;
};

__global__ void fill_tensor_kernel(ExactTensors tensors, Role role, Images tensor, bool moved, Bf16* elements) {
  for (unsigned offset = grid_index(); offset < tensor.size(); offset += grid_stride()) {
    const int whole = tensors.element(role, TensorPlace(tensor, offset, role, moved));
    elements[offset] = static_cast<Bf16>(to_bits(format_of(NumberType::bf16), {whole}));
  }
}

__global__ void reference_kernel(ExactTensors tensors, Convolution convolution, int* reference) {
  for (unsigned offset = grid_index(); offset < reference_size(convolution); offset += grid_stride()) {
    const TensorPlace place(convolution.result_shape(), offset, Role::x, false);
    if (convolution.unknown == Unknown::output) reference[offset] = tensors.output(place);
    if (convolution.unknown == Unknown::input_gradient) reference[offset] = tensors.input_gradient(place);
    if (convolution.unknown == Unknown::filter_gradient) reference[offset] = tensors.filter_gradient(place);
  }
}

__global__ void compare_convolution_kernel(ExactTensors tensors, Convolution convolution, bool moved,
                                           const int* reference, Mismatch* mismatch) {
  const Images result = convolution.result_shape();
  const bool of_filter = convolution.unknown == Unknown::filter_gradient;
  std::uint64_t checked = 0;
  for (unsigned offset = grid_index(); offset < result.size(); offset += grid_stride(), ++checked) {
    const TensorPlace place(result, offset, of_filter ? Role::filter : Role::x, moved);
    const int row = place.outer * result.side * result.side + place.pixel;
    const int whole = of_filter ? reference[row * result.channels + place.channel]
                                : tensors.sign(place.outer) * reference[place.pixel * result.channels + place.channel];
    const auto found = static_cast<std::uint64_t>(convolution.result()[offset]);
    note_if_wrong(mismatch, {format_of(NumberType::bf16), found, {whole}, convolution_sum_bits}, row, place.channel);
  }
  note_checked(mismatch, checked);
}

}  // namespace

cudaError_t fill_exact_convolution(const Convolution& convolution, std::uint64_t data, bool moved,
                                   cudaStream_t stream) {
  const ConvolutionShape& shape = convolution.shape;
  const auto fill = [&](Role role, Images tensor, Bf16* elements) {
    fill_tensor_kernel<<<grid_blocks, block_threads, 0, stream>>>({shape, convolution.unknown, data}, role, tensor,
                                                                  moved, elements);
  };
  if (convolution.unknown != Unknown::input_gradient) fill(Role::x, shape.input(), convolution.x);
  if (convolution.unknown != Unknown::filter_gradient) fill(Role::filter, shape.filter(), convolution.filter);
  if (convolution.unknown != Unknown::output) fill(Role::y, shape.output(), convolution.y);
  return cudaGetLastError();
}

cudaError_t compare_exact_convolution(const Convolution& convolution, std::uint64_t data, bool moved, int* reference,
                                      Mismatch* mismatch, cudaStream_t stream) {
  if (const cudaError_t error = cudaMemsetAsync(mismatch, 0, sizeof *mismatch, stream); error != cudaSuccess)
    return error;
  const ExactTensors tensors{convolution.shape, convolution.unknown, data};
  reference_kernel<<<grid_blocks, block_threads, 0, stream>>>(tensors, convolution, reference);
  compare_convolution_kernel<<<grid_blocks, block_threads, 0, stream>>>(tensors, convolution, moved, reference,
                                                                        mismatch);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
