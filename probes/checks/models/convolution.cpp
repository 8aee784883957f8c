#include "probes/checks/models/convolution.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>

#include "probes/checks/models/cudnn.hpp"

namespace sanity::probes {

using Described = cudnn::Descriptor;

// NOLINTNEXTLINE(misc-use-internal-linkage): Convolutions::State, which holds these, has linkage
struct ConvolutionPlan {
  std::vector<Described> descriptors;  // the last is the plan
  std::string engine;
};

namespace {

constexpr std::int64_t convolution_workspace_bytes = 512 << 20;
constexpr std::int64_t x_id = 'x';
constexpr std::int64_t filter_id = 'w';
constexpr std::int64_t y_id = 'y';

// cuDNN has other names for the same things in each of the three operations. In the order of Unknown.
struct OperationNames {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t x, filter, y, convolution, alpha, beta;
};

#define SANITY_OPERATION(kind, type, x, filter, y)                                                           \
  {CUDNN_BACKEND_OPERATION_CONVOLUTION_##type##_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##x,   \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##filter,      CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##y,   \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_CONV_DESC,     CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_ALPHA, \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_BETA}

constexpr auto operation_names = std::to_array<OperationNames>({
    SANITY_OPERATION(FORWARD, FORWARD, X, W, Y),
    SANITY_OPERATION(BWD_DATA, BACKWARD_DATA, DX, W, DY),
    SANITY_OPERATION(BWD_FILTER, BACKWARD_FILTER, X, DW, DY),
});

Described channels_last(std::int64_t id, std::int64_t count, std::int64_t side, std::int64_t channels) {
  Described tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, {CUDNN_DATA_BFLOAT16})
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {count, channels, side, side})
      .set(CUDNN_ATTR_TENSOR_STRIDES, {side * side * channels, 1, side * channels, channels})
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {32})
      .finalize();
  return tensor;
}

// A descriptor may refer to those that it was made from, so all are kept. The last is the graph.
std::vector<Described> describe_graph(cudnnHandle_t handle, const ConvolutionShape& shape, Unknown unknown) {
  const Described x = channels_last(x_id, shape.images, shape.side, shape.inputs);
  const Described filter = channels_last(filter_id, shape.outputs, shape.window, shape.inputs);
  const Described y = channels_last(y_id, shape.images, shape.output().side, shape.outputs);
  const std::int64_t padding = shape.window / 2;
  Described convolution(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  convolution.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, {CUDNN_DATA_FLOAT})
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, {CUDNN_CROSS_CORRELATION})
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {padding, padding})
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {padding, padding})
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1})
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {shape.stride, shape.stride})
      .finalize();
  const OperationNames& names = operation_names.at(static_cast<std::size_t>(unknown));
  Described operation(names.type);
  operation.set(names.x, x)
      .set(names.filter, filter)
      .set(names.y, y)
      .set(names.convolution, convolution)
      .set(names.alpha, CUDNN_TYPE_FLOAT, {1.0F})
      .set(names.beta, CUDNN_TYPE_FLOAT, {0.0F})
      .finalize();
  Described graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, {handle})
      .finalize();
  return {x, filter, y, convolution, operation, graph};
}

// Replays need the same bits, the exact test plain sums, and compiling a kernel would take longer than the whole check.
bool is_suitable(const Described& engine) {
  const auto numerics = engine.values<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto behaviour = engine.values<cudnnBackendBehaviorNote_t>(
      CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  return std::ranges::count(numerics, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) == 0 &&
         std::ranges::count(numerics, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) == 0 &&
         std::ranges::count(numerics, CUDNN_NUMERICAL_NOTE_FFT) == 0 &&
         std::ranges::count(numerics, CUDNN_NUMERICAL_NOTE_WINOGRAD) == 0 &&
         std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0;
}

std::string describe_engine(const Described& engine, const Described& choice) {
  std::string text =
      std::to_string(engine.values<std::int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64).at(0));
  for (const Described& knob :
       choice.parts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_KNOB_TYPE_COUNTS)) {
    for (const auto value : knob.values<std::int64_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64))
      text += fmt::format(".{}", value);
  }
  return text;
}

// The first engine that will do, in the order that cuDNN's heuristics give. Timing them would let like GPUs choose
// differently.
ConvolutionPlan plan_convolution(cudnnHandle_t handle, const ConvolutionShape& shape, Unknown unknown) {
  std::vector<Described> kept = describe_graph(handle, shape, unknown);
  for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    Described advice(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    advice.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, kept.back())
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, {mode})
        .finalize();
    for (const Described& choice :
         advice.parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 64)) {
      const Described engine = choice.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
      if (!is_suitable(engine)) continue;
      Described plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, choice)
          .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, {handle});
      if (plan.try_to_finalize() != CUDNN_STATUS_SUCCESS ||
          plan.values<std::int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64).at(0) >
              convolution_workspace_bytes)
        continue;
      kept.insert(kept.end(), {advice, choice, plan});
      return {kept, describe_engine(engine, choice)};
    }
  }
  fail_in_library("no deterministic engine", "the choice of a convolution");
}

}  // namespace

struct Convolutions::State {
  std::shared_ptr<cudnnContext> handle;
  DeviceMemory<std::byte> workspace = allocate_on_device<std::byte>(convolution_workspace_bytes);
  std::map<std::pair<ConvolutionShape, Unknown>, ConvolutionPlan> plans;
};

Convolutions::Convolutions(const Gpu& gpu) : state_(std::make_unique<State>()) {
  cudnnHandle_t handle = nullptr;
  cudnn::require(SANITY_CUDNN(cudnnCreate)(&handle), "the start of cuDNN");
  state_->handle.reset(handle, SANITY_CUDNN(cudnnDestroy));
  cudnn::require(SANITY_CUDNN(cudnnSetStream)(handle, gpu.stream()), "the start of cuDNN");
}

Convolutions::~Convolutions() = default;

void Convolutions::run(const kernels::Convolution& convolution) {
  const auto& [shape, unknown, x, filter, y] = convolution;
  ConvolutionPlan& plan = state_->plans[{shape, unknown}];
  if (plan.descriptors.empty()) plan = plan_convolution(state_->handle.get(), shape, unknown);
  Described places(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  places.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, {x, filter, y})
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {x_id, filter_id, y_id})
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, {state_->workspace.get()})
      .finalize();
  cudnn::require(SANITY_CUDNN(cudnnBackendExecute)(state_->handle.get(), plan.descriptors.back().get(), places.get()),
                 "a convolution");
}

std::string Convolutions::describe() const {
  std::string text = fmt::format("cuDNN {}", SANITY_CUDNN(cudnnGetVersion)());
  for (const auto& [shape, plan] : state_->plans) text += " " + plan.engine;
  return text;
}

}  // namespace sanity::probes
