#include "engine/job_context.hpp"

#include <syslog.h>

#include <algorithm>

#include "engine/spares.hpp"

namespace sanity::engine {

Request request_or_none(std::string_view encoded) {
  try {
    return decode_request(encoded);
  } catch (const InputError& error) {
    syslog(LOG_NOTICE, "a job's request is ignored: %s", error.what());
    return {};
  }
}

JobContext context_of(const Config& config, Job job, const StageArguments& arguments) {
  Request request = request_or_none(arguments.request);
  // The site's defaults ran when the job started.
  request.drop_defaults = request.drop_defaults || arguments.again;
  Plan plan = make_plan(config, request, job.partition, job.restart);
  // A step in a batch job fails by itself, and leaves the rest to the script.
  job.batch = job.batch && arguments.batch;
  if (!can_have_spares(job, plan)) plan.spares = plan.usable_spares = 0;
  return {config, std::move(job), std::move(plan), arguments.again};
}

Record record_of(const Job& job, Stage stage) {
  return {.job = job.id,
          .restart = job.restart,
          .stage = stage,
          .node = job.nodes.at(0),
          .time = std::time(nullptr),
          .user = job.user,
          .array = job.array_task.empty() ? 0 : static_cast<std::uint32_t>(std::stoul(job.array_id)),
          .task = job.array_task};
}

bool any_partition_has_gate(const Config& config, const StageArguments& arguments) {
  const Request request = request_or_none(arguments.request);
  const auto gated = [&](const std::string& name) { return make_plan(config, request, name, 0).has_gate(); };
  return gated("") || std::ranges::any_of(config.partitions, gated, &Partition::name);
}

}  // namespace sanity::engine
