#include "core/judge/kernel_log/sighting.hpp"

#include <type_traits>

namespace sanity::inline core {
namespace {

constexpr std::string_view log_subject = "log";

// One list of fields serves both directions.
void each_field(auto& state, auto visit)
  requires std::is_same_v<std::remove_cvref_t<decltype(state)>, LogState>
{
  visit("boot_id", state.boot_id);
  visit("next", state.next);
  visit("acknowledged", state.acknowledged);
  visit("records", state.records);
  visit("overwritten", state.overwritten);
  visit("omitted", state.omitted);
  visit("error", state.error);
}

void each_field(auto& sighting, auto visit)
  requires std::is_same_v<std::remove_cvref_t<decltype(sighting)>, Sighting>
{
  visit("code", sighting.code);
  visit("follows", sighting.follows);
  visit("address", sighting.address);
  visit("summary", sighting.summary);
  visit("next_step", sighting.next_step);
  visit("verdict", sighting.verdict);
  visit("source", sighting.source);
  visit("role", sighting.role);
  visit("gpus", sighting.gpus);
  visit("ends_job", sighting.ends_job);
  visit("in_mig_instance", sighting.in_mig_instance);
  visit("drill", sighting.drill);
  visit("count", sighting.count);
  visit("first", sighting.first);
  visit("last", sighting.last);
  visit("remedy", sighting.remedy);
}

Reading write(std::string subject, const auto& value) {
  Reading reading{.subject = std::move(subject)};
  each_field(value, [&]<typename Field>(const char* key, const Field& field) {
    if constexpr (std::is_integral_v<Field>) {
      reading.numbers[key] = field;
    } else if constexpr (Named<Field>) {
      reading.facts[key] = name_of(field);
    } else if constexpr (std::is_same_v<Field, std::string>) {
      reading.facts[key] = field;
    } else {
      reading.facts[key] = join(field, " ");
    }
  });
  return reading;
}

void read(const Reading& reading, auto& value) {
  each_field(value, [&]<typename Field>(const char* key, Field& field) {
    if (!reading.numbers.contains(key) && !reading.facts.contains(key)) return;
    if constexpr (std::is_integral_v<Field>) {
      field = static_cast<Field>(reading.numbers.at(key));
    } else if constexpr (Named<Field>) {
      field = parse_name<Field>(key, reading.facts.at(key));
    } else if constexpr (std::is_same_v<Field, std::string>) {
      field = reading.facts.at(key);
    } else {
      field = split(reading.facts.at(key), " ");
    }
  });
}

}  // namespace

std::string Sighting::subject() const {
  return code + (follows.empty() ? "" : " after " + follows) + " " + address + " " + std::string(name_of(verdict)) +
         (drill ? " drill" : "");
}

Readings as_readings(const LogState& state) {
  Readings readings{write(std::string(log_subject), state)};
  for (const Sighting& sighting : state.sightings) readings.push_back(write(sighting.subject(), sighting));
  return readings;
}

LogState log_state_in(const Readings& readings) {
  LogState state{.known = !readings.empty()};
  for (const Reading& reading : readings) {
    if (reading.subject == log_subject) {
      read(reading, state);
    } else {
      read(reading, state.sightings.emplace_back());
    }
  }
  return state;
}

LogState log_state_in(const Readings& readings, const std::string& boot_id) {
  const LogState state = log_state_in(readings);
  return state.boot_id == boot_id ? state : LogState{.known = state.known};
}

}  // namespace sanity::inline core
