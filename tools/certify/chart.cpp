#include "tools/certify/values.hpp"

namespace sanity::certify {
namespace {

constexpr std::size_t most_drawn_devices = 64;

constexpr std::array drawn_channels{probes::Channel::tflops,
                                    probes::Channel::memory_gb_per_s,
                                    probes::Channel::celsius,
                                    probes::Channel::memory_celsius,
                                    probes::Channel::watts,
                                    probes::Channel::headroom_celsius,
                                    probes::Channel::sm_mhz,
                                    probes::Channel::throttled_percent,
                                    probes::Channel::sm_active_percent,
                                    probes::Channel::tensor_active_percent,
                                    probes::Channel::ecc_corrected};

Trace resample(const probes::Curve& curve, probes::Channel channel, const std::vector<double>& ends) {
  Trace trace;
  trace.reserve(ends.size());
  for (double from = 0; const double to : ends) {
    trace.push_back(probes::mean_between(curve, channel, from, to));
    from = to;
  }
  return trace;
}

bool has_values(const Trace& trace) {
  return std::ranges::any_of(trace, [](double value) { return !std::isnan(value); });
}

Band band_of(const std::vector<const probes::Curve*>& curves, probes::Channel channel,
             const std::vector<double>& ends) {
  std::vector<std::vector<double>> columns(ends.size());
  for (const probes::Curve* curve : curves) {
    const Trace trace = resample(*curve, channel, ends);
    for (std::size_t index = 0; index < trace.size(); ++index) {
      if (!std::isnan(trace[index])) columns[index].push_back(trace[index]);
    }
  }
  Band band;
  for (const auto& column : columns) {
    band.least.push_back(column.empty() ? NAN : std::ranges::min(column));
    band.median.push_back(median(column));
    band.greatest.push_back(column.empty() ? NAN : std::ranges::max(column));
  }
  return band;
}

}  // namespace

Chart chart_burn(const Evidence& evidence, const Certificate& certificate) {
  std::vector<const probes::Curve*> curves;
  std::vector<std::pair<const GradedNode*, const GradedDevice*>> devices;
  for (const GradedNode& node : certificate.nodes) {
    const auto& own = evidence.nodes.at(node.name).curves;
    for (const GradedDevice& device : node.devices) {
      const auto curve = own.find(device.device.label);
      if (curve == own.end() || curve->second.empty()) continue;
      curves.push_back(&curve->second);
      devices.emplace_back(&node, &device);
    }
  }
  if (curves.empty()) return {};

  Chart chart;
  for (const probes::CurvePoint& point :
       *std::ranges::max(curves, {}, [](const probes::Curve* c) { return c->back()[probes::Channel::seconds]; })) {
    chart.seconds.push_back(point[probes::Channel::seconds]);
  }
  for (const probes::Channel channel : drawn_channels) {
    if (Band band = band_of(curves, channel, chart.seconds); has_values(band.median))
      chart.bands[channel] = std::move(band);
  }

  std::ranges::stable_sort(devices, std::greater(), [](const auto& entry) {
    return std::pair(std::ranges::max(entry.second->grades), entry.second->value("rate_behind_percent").value_or(0));
  });
  devices.resize(std::min(devices.size(), most_drawn_devices));
  for (const auto& [node, device] : devices) {
    DeviceTraces& traces = chart.devices.emplace_back(DeviceTraces{node->name, device->device.label});
    for (const auto& [channel, band] : chart.bands) {
      traces.channels[channel] =
          resample(evidence.nodes.at(node->name).curves.at(traces.device), channel, chart.seconds);
    }
  }
  return chart;
}

}  // namespace sanity::certify
