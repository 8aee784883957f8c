// training-dump gpt|resnet STEPS FOLDER
// Trains a model at its real size, and leaves its batch, first weights, gradients and losses for against_pytorch.py.
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include <fmt/format.h>

#include "probes/checks/models/gpt.hpp"
#include "probes/checks/models/resnet.hpp"
#include "probes/devices/cuda/selection.hpp"

namespace sanity::probes {
namespace {

class Dump {
 public:
  Dump(const Probe& probe, const Gpu& gpu, std::filesystem::path folder)
      : probe_(probe), workspace_(gpu), folder_(std::move(folder)) {}

  void gpt(int steps) {
    const GptShape& shape = minigpt_shape;
    Gpt model(workspace_, shape, {});
    save("text", model.text());
    fmt::print("shape {} {} {} {} {}\n", shape.layers, shape.width, shape.heads, shape.vocabulary, shape.positions);
    train(model, steps);
  }

  void resnet(int steps) {
    Convolutions convolutions(workspace_.gpu());
    const ResnetShape shape;
    Resnet model(workspace_, convolutions, shape, {});
    save("pixels", model.pixels());
    save("labels", model.labels());
    fmt::print("shape {}\n", shape.side);
    train(model, steps);
  }

 private:
  template <typename Element>
  void save(const std::string& name, std::span<Element> elements) const {
    const auto copy = workspace_.gpu().fetch(elements.data(), elements.size(), "a dump");
    std::ofstream(folder_ / name, std::ios::binary)
        .write(reinterpret_cast<const char*>(copy.data()), static_cast<std::streamsize>(elements.size_bytes()));
  }

  void train(Model& model, int steps) {
    Weights& weights = model.weights();
    weights.reset();
    save("weights", weights.values());
    for (const auto& [spec, tensor] : weights.tensors()) fmt::print("tensor {} {}\n", spec.name, tensor.offset);
    fmt::print("schedule {} {}\n", model.schedule(0).rate, model.schedule(0).decay);
    ProcessGroups none;
    int step = 0;
    const auto save_gradients = [&] { save(fmt::format("gradients-{}", step++), weights.gradients()); };
    for (const StepRecord& record : Trainer(probe_, workspace_, model, {}).train(steps, none, save_gradients).steps)
      fmt::print("loss {}\n", record.loss);
  }

  const Probe& probe_;
  Workspace workspace_;
  std::filesystem::path folder_;
};

}  // namespace
}  // namespace sanity::probes

int main(int count, char** arguments) try {
  using namespace sanity;
  using namespace sanity::probes;
  if (count != 4) throw InputError("usage: training-dump gpt|resnet STEPS FOLDER");
  dup2(open("/dev/null", O_WRONLY), worker_event_fd);
  std::vector<Gpu> gpus = select_gpus({.kind = DeviceKind::cuda});
  const WorkOrder order;
  const Probe probe(order, arguments[1], gpus.front().device());
  gpus.front().open(probe);
  Dump dump(probe, gpus.front(), arguments[3]);
  (dump.*(probe.result.check == "gpt" ? &Dump::gpt : &Dump::resnet))(std::stoi(arguments[2]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
