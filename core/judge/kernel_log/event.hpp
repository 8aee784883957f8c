// What one message of the kernel says of the hardware.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/model/site.hpp"

namespace sanity::inline core {

enum class EventSource : std::uint8_t { gpu, nvswitch, pcie, adapter };
SANITY_NAMES(EventSource, "gpu", "nvswitch", "pcie", "adapter")

// One fault is logged many times over. Of events that come together, the earlier role here is nearer to the cause.
enum class EventRole : std::uint8_t {
  root,  // says what broke
  link,  // an NVLink failed, which every GPU that used it reports
  echo,  // the driver's reaction to something else
};
SANITY_NAMES(EventRole, "root", "link", "echo")

// What a kind of message means.
struct Meaning {
  EventVerdict verdict = EventVerdict::warn;
  std::string_view summary;
  std::string_view next_step;
  EventRole role = EventRole::root;
  bool ends_job = false;  // the hardware's doing, although the node may stay in service
};

struct KernelEvent {
  std::string code;     // "xid79", "sxid20034", "aer", "mlx5", "rminit" or "nvrm"
  std::string address;  // "0000:91:00", with the function where the message gives one; or empty
  EventSource source = EventSource::gpu;
  Meaning meaning;
  bool in_mig_instance = false;
};

// The message must begin where the kernel began it: further on, it may quote a user's own text.
// Nothing for a routine message. The verdict is that of the message alone, before any override.
std::optional<KernelEvent> classify(std::string_view message);

EventVerdict overridden(const std::string& code, EventVerdict verdict, const EventOverrides& overrides);

// "Xid 79" for "xid79".
std::string title_of(std::string_view code);

// An address without its function, which an Xid leaves out.
constexpr std::string_view slot_of(std::string_view address) {
  return address.substr(0, address.find('.'));
}

}  // namespace sanity::inline core
