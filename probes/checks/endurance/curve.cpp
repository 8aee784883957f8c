#include "probes/checks/endurance/curve.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>

namespace sanity::probes {
namespace {

// A slowdown flickers on at a change of power state, and a GPU at its thermal limit throttles on and off.
constexpr double lasting_seconds = 1.2;
constexpr double within_seconds = 10;

bool keeps_last_value(Channel channel) {
  return channel == Channel::seconds || channel >= Channel::ecc_corrected;
}

}  // namespace

std::string encode_point(const std::string& device, const CurvePoint& point) {
  std::string line = device;
  for (const float value : point.values) line += fmt::format(" {:.7g}", value);
  return line;
}

std::pair<std::string, CurvePoint> decode_point(const std::string& line) {
  const auto words = split(line, " ");
  CurvePoint point;
  if (words.size() != point.values.size() + 1) throw std::runtime_error("not a point: " + printable(line, 60));
  std::transform(words.begin() + 1, words.end(), point.values.begin(),
                 [](const std::string& word) { return std::strtof(word.c_str(), nullptr); });
  return {words.front(), point};
}

// Short enough for one line of a Slurm task.
std::string encode_dropout(const Measurement& measurement) {
  return encode(WorkerEvent(Measurement{.check = measurement.check,
                                        .device = measurement.device,
                                        .outcome = measurement.outcome,
                                        .detail = printable(measurement.detail, 200),
                                        .shared = measurement.shared,
                                        .drill = measurement.drill,
                                        .own = true}));
}

std::optional<Measurement> decode_dropout(const std::string& line) {
  if (!line.starts_with('{')) return std::nullopt;
  return std::get<Measurement>(decode_worker_event(line));
}

void CurveRecorder::watch_for_throttling(CurvePoint& sample) {
  if (onset_noted_ || !(sample[Channel::throttled_percent] > 0)) return;
  const double end = sample[Channel::seconds];
  std::erase_if(throttled_, [&](const Spell& spell) { return spell.begin < end - within_seconds; });
  throttled_.push_back({now_, end});
  double total = 0;
  for (const Spell& spell : throttled_) total += spell.end - spell.begin;
  if (total < lasting_seconds) return;
  sample.set(Channel::throttled_at, throttled_.front().begin);
  onset_noted_ = true;
}

std::optional<CurvePoint> CurveRecorder::add(CurvePoint sample) {
  watch_for_throttling(sample);
  const double length = sample[Channel::seconds] - now_;
  now_ = sample[Channel::seconds];
  for (std::size_t index = 0; index < totals_.size(); ++index) {
    const double value = sample.values.at(index);
    if (std::isnan(value)) continue;
    const bool last = keeps_last_value(static_cast<Channel>(index));
    totals_.at(index) = last ? value : totals_.at(index) + value * length;
    weights_.at(index) = last ? 1 : weights_.at(index) + length;
  }
  const double begin = curve_.empty() ? 0 : curve_.back()[Channel::seconds];
  return now_ - begin >= std::min(widest_, begin / 5) ? finish() : std::nullopt;
}

std::optional<CurvePoint> CurveRecorder::finish() {
  if (weights_.front() == 0) return std::nullopt;
  CurvePoint& point = curve_.emplace_back();
  for (std::size_t index = 0; index < totals_.size(); ++index) {
    if (weights_.at(index) > 0) point.set(static_cast<Channel>(index), totals_.at(index) / weights_.at(index));
  }
  totals_ = weights_ = {};
  return point;
}

CurvePoint point_of_swings(const CurvePoint& sensed, double seconds) {
  CurvePoint point;
  point.set(Channel::seconds, seconds);
  for (const Channel count : {Channel::ecc_corrected, Channel::ecc_uncorrected}) point.set(count, sensed[count]);
  return point;
}

double mean_between(const Curve& curve, Channel channel, double from, double to) {
  double total = 0;
  double weight = 0;
  auto point = std::ranges::upper_bound(curve, from, {}, [](const CurvePoint& p) { return p[Channel::seconds]; });
  for (; point != curve.end() && from < to; ++point) {
    const double end = std::min<double>(to, (*point)[Channel::seconds]);
    if (!std::isnan((*point)[channel])) {
      total += (*point)[channel] * (end - from);
      weight += end - from;
    }
    from = end;
  }
  return weight > 0 ? total / weight : NAN;
}

}  // namespace sanity::probes
