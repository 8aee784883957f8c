// What one message of the kernel says of the hardware.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/model/remedy.hpp"
#include "core/model/site.hpp"

namespace sanity::inline core {

enum class EventSource : std::uint8_t { gpu, nvswitch, pcie, adapter, host };
SANITY_NAMES(EventSource, "gpu", "nvswitch", "pcie", "adapter", "host")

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
  bool ends_job = false;   // the hardware's doing, although the node may stay in service
  bool withdraws = false;  // the driver takes back what it last asked for, under this code and for this device
  Remedy remedy = Remedy::none;
};

struct KernelEvent {
  std::string code;     // "xid79", "sxid20034", "aer", "mlx5" and so on
  std::string address;  // "0000:91:00", with the function where the message gives one; or empty
  EventSource source = EventSource::gpu;
  Meaning meaning;
  bool in_mig_instance = false;
  std::string follows;  // the code that the message names as its cause
  std::string adapter;  // "rdmap80s0", where the message has that in place of an address
  std::string port;     // the bridge that shut its link down, where the address is that of a device below it
};

// The message must begin where the kernel began it: further on, it may quote a user's own text.
// Nothing for a routine message. The verdict is that of the message alone, before any override; EventReader also
// weighs the messages around it.
std::optional<KernelEvent> classify(std::string_view message);

// An override of the code itself outranks one of the code that it follows.
EventVerdict overridden(const std::string& code, const std::string& follows, EventVerdict verdict,
                        const EventOverrides& overrides);

inline EventVerdict overridden(const KernelEvent& event, const EventOverrides& overrides) {
  return overridden(event.code, event.follows, event.meaning.verdict, overrides);
}

// "Xid 79" for "xid79", or "Xid 45 after Xid 95".
std::string title_of(std::string_view code, std::string_view follows = "");

// An address without its function, which an Xid leaves out.
constexpr std::string_view slot_of(std::string_view address) {
  return address.substr(0, address.find('.'));
}

}  // namespace sanity::inline core
