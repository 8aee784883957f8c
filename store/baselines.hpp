// Baselines: each device's own early speed and the bits of its fixed workload, to which its later runs are held.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/record.hpp"

namespace sanity::store {

constexpr std::int64_t seconds_per_day = 86'400;

// Figures are comparable only within one series.
struct BaselineKey {
  std::string device;  // its identity
  std::string check;
  std::string workload;
  std::string driver;
  std::string limits;

  bool operator==(const BaselineKey&) const = default;
};

struct Baseline {
  BaselineKey series;
  std::vector<double> runs;  // the earliest healthy ones; of a collective, the best
  std::int64_t used_on_day = 0;
  std::string digest;   // of a GPU's latest sound gemm. Limits do not bear on it, so the series without any has it.
  int digest_runs = 0;  // that gave it in a row, until it is established

  bool operator==(const Baseline&) const = default;
};

using Baselines = std::vector<Baseline>;

// A GPU's UUID, a port's GUID, or "cpu:NODE:MODEL". Empty if the measurement has no single device that can be told from
// others.
std::string identity_of(const Measurement& measurement);
// As the check `gpu` read it among these, or else as the kernel names it.
std::string gpu_driver(const Measurements& measurements, const fs::path& sysroot);
BaselineKey series_of(const Measurement& measurement, const std::string& driver);
// The figure of a compute check, if it is new and says how fast the device itself is.
std::optional<double> own_figure(const Measurement& measurement);

std::optional<double> baseline_of(const Baselines& baselines, const BaselineKey& series);
// The series that keeps the digest, if this is a GPU's gemm under a known driver. A CPU's bits depend on our build.
std::optional<BaselineKey> digest_series_of(const Measurement& measurement, const std::string& driver);
// Empty until enough runs in a row have given it.
std::string established_digest(const Baselines& baselines, const BaselineKey& series);
// Whether the device itself did this work now, with no drill.
bool is_fresh(const Measurement& measurement);
// Adds the record's healthy runs to the baselines that are not yet frozen, and drops those last used before
// `used_since`.
Baselines learn(Baselines baselines, const Record& record, const std::string& driver, std::int64_t used_since);

// A figure of a view of a collective that says how fast its node is, by itself or with one partner.
struct NetworkFigure {
  BaselineKey series;
  std::string rail;
  double gb_per_s = 0;
};

// `environment` is the site's, for its workers. Only nodes that the job has whole, with NVLink or rails, have any.
std::vector<NetworkFigure> network_figures(const Measurement& view, const std::string& driver,
                                           const std::vector<std::string>& environment);
bool is_network_series(const BaselineKey& series);
// Keeps the best runs of each series: a bad partner or a busy fabric can lower a figure, and nothing can raise one.
Baselines learn_network(Baselines baselines, const Measurements& views, const std::string& driver,
                        const std::vector<std::string>& environment, std::int64_t now);

// state_dir/baselines.json. None, if it is missing or damaged; throws if it is newer or unreadable.
Baselines read_baselines(const fs::path& state_dir);
void write_baselines(const fs::path& state_dir, const Baselines& baselines);

}  // namespace sanity::store
