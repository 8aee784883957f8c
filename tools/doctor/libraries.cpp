#include "tools/doctor/libraries.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/subprocess.hpp"
#include "base/system_files.hpp"
#include "base/text.hpp"
#include "slurm/commands.hpp"

namespace sanity::doctor {
namespace {

// Whether the loader finds each library, by its name, as ldd tells. One in `also` that it does not find is not listed.
std::map<std::string, bool> trace_loading(const fs::path& program, const Config& config, const Lines& also) {
  Environment environment = {{"LD_TRACE_LOADED_OBJECTS", "1"}, {"LD_PRELOAD", join(also, ":")}};
  const std::string name = program.filename();
  const bool is_worker = name.starts_with("worker-") || name.starts_with("collective-");
  for (const std::string& variable : config.environment) {
    if (is_worker && variable.starts_with("LD_LIBRARY_PATH=")) {
      environment["LD_LIBRARY_PATH"] = variable.substr(variable.find('=') + 1);
    }
  }
  std::map<std::string, bool> found;
  Subprocess loader({{program}, environment}, 10s);
  for (const std::string& line : split(loader.finish().output(), "\n")) {
    const auto arrow = line.find(" => ");
    if (arrow != std::string::npos) found[printable(trim(line.substr(0, arrow)), 200)] = !line.ends_with("not found");
  }
  return found;
}

}  // namespace

std::vector<std::string> libraries_missing_for(const fs::path& program, const Config& config) {
  const std::string name = program.filename();
  Lines any_cublas;
  if (name == "worker-cuda") {
    // The worker passes over a later release that the driver is too old for. cuBLASLt 13 needs driver 580.
    const auto driver = slurm::number(first_line(config.sysroot / "sys/module/nvidia/version"));
    const bool old_driver = driver > 0 && driver < 580;
    for (const int major : std::vector<int>{SANITY_CUBLAS_MAJORS}) {
      if (any_cublas.empty() || !old_driver) any_cublas.push_back(fmt::format("libcublasLt.so.{}", major));
    }
  }
  const bool uses_mpi = name.starts_with("collective-") && config.mpi_plugin != "none";
  const auto found = trace_loading(program, config, uses_mpi ? Lines{mpi_bridge()} : any_cublas);

  Lines missing;
  for (const auto& [library, is_there] : found) {
    if (!is_there) missing.push_back(library);
  }
  const auto is_listed = [&](const std::string& library) { return found.contains(library); };
  if (!any_cublas.empty() && std::ranges::none_of(any_cublas, is_listed)) missing.push_back(join(any_cublas, " or "));
  return missing;
}

}  // namespace sanity::doctor
