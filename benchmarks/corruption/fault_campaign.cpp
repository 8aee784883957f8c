// fault-campaign RUNS
// Plants each fault model beneath our checks and beneath two other methods, and prints a line of JSON with the run in
// which each caught it: 0 if none did, and null if the method has no kernel that the fault lies in. The other two are
// our own copies of the methods of release 0.1.0 and of gpu-burn.
#include <fcntl.h>
#include <unistd.h>

#include <future>
#include <random>

#include <fmt/format.h>

#include "base/json.hpp"
#include "benchmarks/corruption/repeated_products.hpp"
#include "kernels/number_names.hpp"
#include "probes/checks/compute/exact_products.hpp"
#include "probes/checks/compute/fault_models.hpp"
#include "probes/checks/compute/gemm.hpp"
#include "probes/checks/compute/gpu_checks.hpp"
#include "probes/checks/compute/sdc.hpp"
#include "probes/devices/cuda/selection.hpp"

namespace sanity::benchmarks {
namespace {

using namespace probes;
using kernels::FaultModel;
using kernels::NumberType;
using kernels::Opcode;
using kernels::PlantedFault;

constexpr int side = 8192;

// Its result says whether it has caught the fault.
using MethodRun = std::function<bool(const PlantedFault&)>;

struct RepeatedPlan {
  NumberType type;
  int least;
  int most;
  double tolerance;
  int products;  // of one run
};

class OtherMethods {
 public:
  OtherMethods(const WorkOrder& order, const Gpu& gpu, int runs) : order_(order), gpu_(gpu), runs_(runs) {}

  // Release 0.1.0: 100 bf16 products compared with each other, an exact one through the kernel with fp32 output, and
  // the known answers.
  Json released(const PlantedFault& fault) {
    const Product exact = product_of(NumberType::bf16, NumberType::fp32, first_.get());
    if (provokes(gpu_, exact, fault.model)) {
      const int by_exact =
          first_catch(fault, [&](const PlantedFault& planted) { return is_inexact(exact, planted); }, true);
      const int by_repeats = by_exact == 1 ? 1 : repeat({NumberType::bf16, -1, 1, 0, 100}, fault);
      return std::min(by_exact, by_repeats) > 0 ? std::min(by_exact, by_repeats) : std::max(by_exact, by_repeats);
    }
    constexpr auto asked = std::to_array<kernels::Instruction>({{Opcode::mma, NumberType::fp16},
                                                                {Opcode::fma, NumberType::fp32},
                                                                {Opcode::fma, NumberType::fp64},
                                                                {Opcode::imad, NumberType::int32},
                                                                {Opcode::shared, NumberType::int32},
                                                                {Opcode::special, NumberType::fp32}});
    if (std::ranges::none_of(asked, [&](auto instruction) { return fault.model.lies_in(instruction); })) return {};
    return first_catch(
        fault,
        [&](const PlantedFault& planted) {
          Probe probe(order_, "sdc", gpu_.device());
          test_known_answers(probe, gpu_, 0, planted);
          return probe.result.outcome == Outcome::wrong;
        },
        true);
  }

  // A run is about a second of products, in whichever of its three modes has the fault's type.
  Json gpu_burn(const PlantedFault& fault) {
    for (const RepeatedPlan& plan :
         {RepeatedPlan{NumberType::fp32, 0, 10, 1e-3, 50}, RepeatedPlan{NumberType::tf32, 0, 10, 1e-3, 350},
          RepeatedPlan{NumberType::fp64, 0, 10, 1e-7, 50}}) {
      if (provokes(gpu_, product_of(plan.type, result_of(plan.type), first_.get()), fault.model))
        return repeat(plan, fault);
    }
    return {};
  }

 private:
  static NumberType result_of(NumberType type) { return type == NumberType::tf32 ? NumberType::fp32 : type; }

  Product product_of(NumberType type, NumberType result, void* memory) const {
    return {Matmul(side, type, result, workspace_.get()), left_.get(), right_.get(), memory};
  }

  // These methods have the same data in every run. So one run settles a fault that always fires; and where the right
  // result is `known`, one that is not caught when it is made to fire always never will be.
  int first_catch(const PlantedFault& fault, const MethodRun& run, bool known) const {
    PlantedFault always = fault;
    always.model.one_in = 1;
    if (known && !run(always)) return 0;
    for (int count = 1; count <= (fault.model.one_in == 1 ? 1 : runs_); ++count) {
      if (run(fault)) return count;
    }
    return 0;
  }

  bool is_inexact(const Product& product, const PlantedFault& fault) const {
    const Probe probe(order_, "gemm", gpu_.device());
    return exact_.test_of(probe, product, "", {.fault = fault}).run({}).value().wrong > 0;
  }

  int repeat(const RepeatedPlan& plan, const PlantedFault& fault) const {
    const Product first = product_of(plan.type, result_of(plan.type), first_.get());
    Product later = first;
    // The release wrote all products to one place, and so met one bad word in all.
    later.result = plan.tolerance == 0 ? first.result : later_.get();
    const kernels::StoredProduct stored = stored_as(first);
    kernels::StoredMatrix kept = stored.product;
    if (later.result == first.result) kept.elements = later_.get();
    require(fill_uniformly(stored.left, plan.least, plan.most, 1, gpu_.stream()), "a fill");
    require(fill_uniformly(stored.right, plan.least, plan.most, 2, gpu_.stream()), "a fill");
    const auto differ = [&](const PlantedFault& in_first, const PlantedFault& in_later, int products) {
      require(cudaMemsetAsync(found_.get(), 0, sizeof(int), gpu_.stream()), "a comparison");
      multiply(gpu_, first, {.fault = in_first});
      require(cudaMemcpyAsync(kept.elements, first.result, kept.bytes(), cudaMemcpyDefault, gpu_.stream()), "a copy");
      for (int count = 1; count < products; ++count) {
        multiply(gpu_, later, {.fault = in_later});
        require(find_difference(kept, stored_as(later).product, plan.tolerance, found_.get(), gpu_.stream()),
                "a comparison");
        if (gpu_.fetch(found_.get(), 1, "a comparison").front() != 0) return true;
      }
      return false;
    };
    PlantedFault always = fault;
    always.model.one_in = 1;
    if (!differ({}, always, 2)) return 0;
    return first_catch(
        fault, [&](const PlantedFault& planted) { return differ(planted, planted, plan.products); }, false);
  }

  static DeviceMemory<double> any_matrix() { return allocate_on_device<double>(std::size_t{side} * side); }

  const WorkOrder& order_;
  const Gpu& gpu_;
  int runs_;
  DeviceMemory<double> left_ = any_matrix();
  DeviceMemory<double> right_ = any_matrix();
  DeviceMemory<double> first_ = any_matrix();
  DeviceMemory<double> later_ = any_matrix();
  DeviceMemory<std::byte> workspace_ = allocate_on_device<std::byte>(Matmul::workspace_bytes);
  DeviceMemory<int> found_ = allocate_on_device<int>(1);
  ExactProducts exact_{gpu_};
};

struct Catch {
  int run = 0;
  std::string finding;
};

// The checks of `quick` that a fault model can lie in, each run with a fresh seed and no history. They are called as
// the worker calls them, but in one process, which saves two thirds of the time.
Catch catch_with_quick(Gpu& gpu, std::uint64_t model, int runs) {
  std::random_device chance;
  for (int count = 1; count <= runs; ++count) {
    const WorkOrder order{.drills = {{.kind = "fault-model", .seed = model}}, .seed = chance() % (largest_seed + 1)};
    NodeContext node_context(order, 1);
    for (const auto& check :
         std::to_array<CheckEntry<Gpu, NodeContext>>({{"gemm", check_gemm_on_gpu}, {"sdc", check_sdc}})) {
      Probe probe(order, std::string(check.name), gpu.device());
      gpu.host(probe, [&] { check.run(probe, gpu, node_context); });
      if (probe.result.outcome == Outcome::wrong) return {count, probe.result.detail};
    }
  }
  return {};
}

std::string in_words(const FaultModel& model) {
  constexpr auto sites =
      std::to_array({"tensor cores", "wgmma", "fma", "cvt", "imad", "special", "shared", "library", "some kernels"});
  constexpr auto reaches = std::to_array({"one SM", "every SM", "one element", "one address"});
  constexpr auto triggers =
      std::to_array({"any", "subnormal", "tiny", "huge", "all-ones", "power-of-two", "patterned"});
  return fmt::format("{} {}, {}, {} {}, 1 in {:g}", name_of(model.type), sites.at(static_cast<std::size_t>(model.site)),
                     reaches.at(static_cast<std::size_t>(model.reach)),
                     triggers.at(static_cast<std::size_t>(model.condition.trigger)),
                     model.condition.subject == kernels::Subject::operand ? "operand" : "result", model.one_in);
}

void measure_methods(int runs) {
  dup2(open("/dev/null", O_WRONLY), worker_event_fd);
  std::vector<Gpu> gpus = select_gpus({.kind = DeviceKind::cuda});
  const WorkOrder order;
  gpus.front().open(Probe(order, "gemm", gpus.front().device()));
  OtherMethods methods(order, gpus.front(), runs);
  for (std::uint64_t number = 0; number < fault_models().size(); ++number) {
    const PlantedFault fault{.active = true, .model = fault_models()[number], .place = number};
    Json line = {{"model", in_words(fault.model)}};
    // A fault of one address takes it from the first product of its thread.
    const auto in_new_thread = [&](const auto& work) {
      return std::async(std::launch::async,
                        [&] {
                          gpus.front().make_current();
                          return work();
                        })
          .get();
    };
    const Catch ours = in_new_thread([&] { return catch_with_quick(gpus.front(), number, runs); });
    line["quick"] = ours.run;
    line["finding"] = ours.finding;
    line["0.1.0"] = in_new_thread([&] { return methods.released(fault); });
    line["gpu-burn"] = in_new_thread([&] { return methods.gpu_burn(fault); });
    fmt::print("{}\n", dump(line));
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace sanity::benchmarks

int main(int count, char** arguments) try {
  if (count != 2) throw sanity::InputError("usage: fault-campaign RUNS");
  sanity::benchmarks::measure_methods(std::stoi(arguments[1]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
