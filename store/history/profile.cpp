#include "store/history/profile.hpp"

#include <algorithm>
#include <array>

#include "core/judge/kernel_log/sighting.hpp"

namespace sanity::store {
namespace {

constexpr auto kept_facts = std::to_array<const char*>(
    {"model", "serial", "part_number", "bus_id", "vbios", "inforom", "gsp_firmware", "driver"});
constexpr auto kept_counters =
    std::to_array<const char*>({"ecc_corrected", "ecc_uncorrected", "sram_uncorrected", "sram_threshold_exceeded",
                                "remapped_rows", "remap_pending", "remap_failed", "retired_pages", "retirement_pending",
                                "pcie_replays", "nvlink_errors", "nvlink_recoveries"});

template <typename Map>
void copy_keys(const Map& from, Map& to, const auto& keys) {
  for (const char* key : keys) {
    if (const auto found = from.find(key); found != from.end()) to[key] = found->second;
  }
}

// The kernel's own words, where the reading has them.
std::string text_of(const Sighting& sighting, const Measurement& log) {
  const auto reading = std::ranges::find(log.readings, sighting.subject(), &Reading::subject);
  return reading != log.readings.end() && reading->facts.contains("line") ? reading->facts.at("line")
                                                                          : sighting.summary;
}

}  // namespace

std::vector<DeviceProfile> devices_in(const Measurements& measurements, std::int64_t time) {
  std::vector<DeviceProfile> devices;
  const auto device = [&](const std::string& id, const std::string& label) -> DeviceProfile& {
    const auto found = std::ranges::find(devices, id, &DeviceProfile::id);
    return found != devices.end() ? *found : devices.emplace_back(DeviceProfile{id, label, time});
  };
  for (const Measurement& measurement : measurements) {
    if (const std::string id = identity_of(measurement); !id.empty()) {
      auto& facts = device(id, measurement.device.label).facts;
      if (!measurement.device.model.empty()) facts.emplace("model", measurement.device.model);
      if (!measurement.device.bus_id.empty()) facts.emplace("bus_id", measurement.device.bus_id);
    }
    if (measurement.check != "gpu") continue;
    for (const Reading& reading : measurement.readings) {
      if (!reading.facts.contains("uuid")) continue;
      DeviceProfile& gpu = device(reading.facts.at("uuid"), reading.subject);
      copy_keys(reading.facts, gpu.facts, kept_facts);
      if (measurement.drill.empty()) copy_keys(reading.numbers, gpu.counters, kept_counters);
    }
  }
  return devices;
}

std::vector<Entry> kernel_messages_in(const Measurements& measurements, std::int64_t time, std::int64_t job) {
  std::vector<Entry> entries;
  for (const Measurement& measurement : measurements) {
    if (measurement.check != "kernel-log") continue;
    for (const Sighting& sighting : log_state_in(measurement.readings).sightings) {
      if (sighting.drill || sighting.verdict < EventVerdict::warn) continue;
      entries.push_back({time, sighting.count, job, sighting.code, sighting.address, text_of(sighting, measurement)});
    }
  }
  return entries;
}

}  // namespace sanity::store
