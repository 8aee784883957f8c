#include "probes/devices/nvml/ownership.hpp"

#include <cstdlib>

namespace sanity::probes {
namespace {

bool is_named(const Reading& gpu, std::size_t position, GpuNumbering numbering, const std::string& id) {
  const auto fact = [&](const char* key) { return gpu.facts.contains(key) ? gpu.facts.at(key) : ""; };
  // CUDA takes the beginning of a UUID for the whole.
  if (id.starts_with("GPU-")) return fact("uuid").starts_with(id);
  // Drivers before 470 name an instance MIG-GPU-.../1/0.
  if (id.starts_with("MIG-GPU-")) return fact("uuid") == id.substr(4, id.find('/') - 4);
  if (numbering == GpuNumbering::minor) return id == fact("minor");
  return numbering != GpuNumbering::uuid && id == std::to_string(position);
}

}  // namespace

std::vector<std::string> mark_own(Readings& gpus, const Selection& selection,
                                  const std::map<std::string, std::string>& mig_parents) {
  for (Reading& gpu : gpus) gpu.numbers["own"] = 0;
  std::vector<std::string> unmatched;
  for (const std::string& id : selection.ids) {
    const std::string& name = mig_parents.contains(id) ? mig_parents.at(id) : id;
    std::size_t position = 0;
    while (position < gpus.size() && !is_named(gpus[position], position, selection.numbering, name)) ++position;
    if (position < gpus.size()) {
      gpus[position].numbers["own"] = 1;
    } else if (selection.numbering == GpuNumbering::visible) {
      break;  // as CUDA does, for which -1 is the usual way to say "none"
    } else {
      unmatched.push_back(id);
    }
  }
  return unmatched;
}

Selection spell_out(Selection selection, std::size_t gpu_count) {
  if (selection.kind == DeviceKind::cpu) return {};
  if (selection.numbering != GpuNumbering::visible) return selection;
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    selection.ids = split(visible, ",");
  } else {
    for (std::size_t position = 0; position < gpu_count; ++position) selection.ids.push_back(std::to_string(position));
  }
  return selection;
}

}  // namespace sanity::probes
