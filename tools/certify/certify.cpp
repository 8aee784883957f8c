#include <unistd.h>

#include <cstring>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "base/exit_status.hpp"
#include "base/files.hpp"
#include "base/interruption.hpp"
#include "base/typed_file.hpp"
#include "core/config/storage_dir.hpp"
#include "report/pages.hpp"
#include "report/web/page.hpp"
#include "slurm/client.hpp"
#include "tools/certify/agent.hpp"
#include "tools/certify/allocation.hpp"
#include "tools/certify/campaign.hpp"
#include "tools/certify/comparison.hpp"
#include "tools/certify/convictions.hpp"
#include "tools/certify/drawing.hpp"
#include "tools/certify/progress_log.hpp"
#include "tools/certify/rack_map.hpp"

namespace sanity::certify {
namespace {

using fs::path;

// An air-cooled node needs a few minutes to settle.
constexpr double longest_combined_seconds = 300;

std::string read_certificate(const path& file) {
  constexpr std::size_t most_mib = 512;
  try {
    return read_typed_file(file, most_mib);
  } catch (const InputError& error) {
    throw InputError(file.string() + ": " + error.what());
  }
}

// With the dot, a plain file is refused too.
std::optional<std::string> unwritable(const path& folder) {
  if (access((folder / ".").c_str(), W_OK) == 0) return std::nullopt;
  return fmt::format("cannot write in {}: {}.", folder.string(), std::strerror(errno));
}

// Storage comes last, after hours of burning. Other nodes may have a folder that this one lacks.
void look_at_storage_dir(const CertifyOptions& options) {
  if (options.storage_dir.empty() || options.storage_dir.find("%u") != std::string::npos) return;
  const auto error = unwritable(options.storage_dir);
  if (!error) return;
  if (!uses_slurm(options)) throw InputError(*error);
  std::fprintf(stderr, "certify: %s Going on, in case the nodes can.\n", error->c_str());
}

// Before hours are spent on what could not be kept.
path choose_output(const CertifyOptions& options, std::time_t now) {
  const std::string usual = fmt::format("certificate-{:%Y%m%d-%H%M%S}.json", fmt::localtime(now));
  path file = fs::absolute(options.output.empty() ? usual : options.output);
  std::error_code unseen;
  if (fs::is_directory(file, unseen)) file /= usual;
  // Whoever names the page gets it under that name, and the JSON beside it.
  if (file.extension() == ".html") file.replace_extension(".json");
  for (const path& each : {file, page_beside(file)}) {
    if (fs::exists(each, unseen)) throw InputError(each.string() + " exists; choose another --output.");
  }
  if (const auto error = unwritable(file.parent_path())) throw InputError(*error);
  return file;
}

Evidence plan_evidence(const CertifyOptions& options) {
  const auto duration = parse_duration(options.duration);
  if (duration < 1s || duration > std::chrono::days(7)) throw InputError("--duration must lie between 1s and 7d.");
  Evidence evidence{.started = std::time(nullptr), .burn_seconds = static_cast<double>(duration.count())};
  constexpr auto phases = std::to_array<std::string_view>({"burn", "network", "storage", "combined"});
  bool combined = true;
  for (const std::string& word : split(join(options.skip, ","), ", ")) {
    const std::size_t phase = choose("phase", word, phases);
    if (phases.at(phase) == "combined") {
      combined = false;
      continue;
    }
    evidence.left_out[static_cast<Dimension>(phase + 1)] = "it was skipped";
    if (phase == 0) evidence.left_out[Dimension::compute] = "it was skipped";
  }
  if (evidence.left_out.size() == names(Dimension{}).size()) throw InputError("--skip leaves nothing to certify.");
  const auto wanted = [&](Dimension dimension) { return !evidence.left_out.contains(dimension); };
  if (combined && wanted(Dimension::compute) && (wanted(Dimension::network) || wanted(Dimension::storage)))
    evidence.combined_seconds = std::min(evidence.burn_seconds, longest_combined_seconds);
  return evidence;
}

void place_nodes(const Config& config, const CertifyOptions& options, Evidence& evidence) {
  if (const auto inlet = options.inlet_celsius; inlet && !is_plausible_inlet(*inlet)) {
    throw InputError("--inlet takes degrees Celsius, between -40 and 60.");
  }
  for (auto& [name, node] : evidence.nodes) node.inlet_celsius = options.inlet_celsius;
  const path file = options.rack_map.empty() ? config.certify.rack_map : path(options.rack_map);
  if (file.empty()) return;
  const std::string text = read_rack_map(file);
  try {
    if (const Names absent = apply_rack_map(text, evidence.nodes); !absent.empty()) {
      std::fprintf(stderr, "certify: %s has no line for %s\n", file.c_str(), printable(join(absent), 200).c_str());
    }
  } catch (const InputError& error) {
    throw InputError(file.string() + ", " + error.what());
  }
}

int certify_nodes(const Config& config, const CertifyOptions& options) {
  choose("device", options.device, std::to_array<std::string_view>({"auto", "cuda", "cpu"}));
  if (!uses_slurm(options) &&
      (options.drain || !options.slurm_options.empty() || !options.wait.empty() || !options.reservation.empty())) {
    throw InputError("--drain, --reservation, --wait and --slurm-option need a list of nodes or a partition.");
  }
  Request request;
  for (const std::string& setting : options.settings) set_parameters(request, setting);
  if (request.settings.contains("burn.seconds")) throw InputError("--duration sets the length of the burn.");
  Evidence evidence = plan_evidence(options);
  const path file = choose_output(options, evidence.started);
  if (!evidence.left_out.contains(Dimension::storage)) look_at_storage_dir(options);
  AgentsPlan agents = plan_agents(config, options, evidence);
  agents.launch.lifetime = Lifetime::own_session;
  place_nodes(config, options, evidence);

  note_interruptions();
  ProgressLog progress_log(config, evidence, file);
  slurm::Client slurm(config);
  std::optional<engine::TestHold> hold;
  std::optional<Campaign> campaign;
  try {
    if (const auto& wanted = agents.outside_job) take_nodes(slurm, *wanted, hold.emplace(slurm, wanted->nodes.front()));
    campaign.emplace(std::move(agents.launch), config, request.settings, evidence, progress_log).conduct();
    evidence.unfinished.clear();
  } catch (const Interrupted&) {
    if (!progress_log.has_begun()) throw std::runtime_error("interrupted before the job began");
    evidence.unfinished = "it was interrupted" + progress_log.during();
  } catch (const std::exception& error) {
    if (!progress_log.has_begun()) throw;
    evidence.unfinished = error.what() + progress_log.during();
  }

  Certificate certificate = grade_evidence(evidence, config.thresholds);
  // While the nodes are still ours, or the next job in the queue would start on them.
  const Lines left_undone =
      uses_slurm(options) ? act_on_convictions(slurm, config, evidence, *campaign, options.drain, file, certificate)
                          : Lines();
  campaign.reset();
  hold.reset();
  std::fputs((options.json ? certificate_json(certificate) + "\n" : certificate_summary(certificate)).c_str(), stdout);
  std::fflush(stdout);
  for (const std::string& line : left_undone) std::fprintf(stderr, "certify: %s\n", line.c_str());
  write_certificate(file, certificate);
  const std::string page = report::web::has_pages() ? ", and its page " + page_beside(file).string() : "";
  std::fprintf(stderr, "certify: the certificate is %s%s\n", file.c_str(), page.c_str());
  if (certificate.verdict == Ruling::fail) return exit_unhealthy;
  return certificate.verdict == Ruling::incomplete ? exit_inconclusive : exit_healthy;
}

}  // namespace

int run_certify(const CertifyOptions& options) {
  if (!options.compare.empty()) {
    const std::string earlier = read_certificate(options.compare[0]);
    const std::string later = read_certificate(options.compare[1]);
    const Comparison comparison = compare_certificates(earlier, later);
    if (options.html) {
      report::print_page(draw_comparison(earlier, later, comparison), "comparison");
    } else {
      fmt::print("{}", options.json ? comparison.json + "\n" : comparison.text);
    }
    return comparison.worse ? exit_unhealthy : exit_healthy;
  }
  if (!options.draw.empty()) {
    report::print_page(draw_certificate(read_certificate(options.draw)), path(options.draw).stem());
    return exit_healthy;
  }
  if (options.html) {
    throw InputError("--html goes with --compare. A run writes its page unasked, and --draw FILE draws one again.");
  }
  Config config = options.config.empty() ? load_site_config() : load_config(options.config);
  if (!options.agent) return certify_nodes(config, options);
  if (!options.storage_dir.empty()) config.environment.push_back(storage_dir_setting(options.storage_dir));
  run_agent(config, lower(trim(options.device)), options.outside_job);
  return exit_healthy;
}

}  // namespace sanity::certify
