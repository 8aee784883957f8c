#include "prolog/script_variables.hpp"

#include "base/log.hpp"
#include "core/config/hostlist.hpp"
#include "core/protocol/plugin_variables.hpp"
#include "slurm/client.hpp"
#include "store/job_folder.hpp"

namespace sanity::prolog {
namespace {

Environment for_job_with_spares(std::uint32_t job, const Environment& given, int spares, Names nodes) {
  const Names all = expand_hostlist(given.at("SLURM_JOB_NODELIST"));
  if (given.contains("SLURM_HET_SIZE") || spares >= std::ssize(all)) return {};
  // srun takes the first nodes of a job that has more than it is told of.
  if (nodes.empty()) nodes = all;
  nodes.resize(std::min(nodes.size(), all.size() - spares));
  return for_fewer_nodes(given, nodes, [&](const std::string& type, const Names& kept) {
    std::int64_t count = 0;
    or_log([&] {
      const slurm::Client slurm(store::JobFolder(job).config(), true);
      count = slurm.count_gpus(slurm.job(job), type, kept);
    });
    return count;
  });
}

}  // namespace

Lines set_script_variables(const engine::StageArguments& arguments, const ScriptStart& start) {
  Environment variables = {{restart_count_variable, std::to_string(start.earlier_starts)},
                           {restart_reason_variable, start.reason}};
  Lines trouble;
  try {
    Request request = decode_request(arguments.request);
    if (request.spares > 0) {
      const int spares = std::exchange(request.spares, 0);
      request.segment = 1;
      // A job that the script submits inherits the request, and has a size of its own.
      variables[std::string("SLURM_SPANK_") + request_variable] = encode_request(request);
      variables.merge(for_job_with_spares(arguments.job, read_variables(variables_fd), spares, start.nodes));
    }
  } catch (const std::exception& error) {
    trouble = {
        printable(std::string("sanity-check: the job's variables are left as Slurm set them: ") + error.what(), 400)};
  }
  write_variables(variables_fd, variables);
  return trouble;
}

}  // namespace sanity::prolog
