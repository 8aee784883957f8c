#include "core/judge/kernel_log/event.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/judge/kernel_log/meanings.hpp"

namespace sanity::inline core {
namespace {

constexpr auto npos = std::string_view::npos;

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Up to and including the next `mark`, which must be near.
bool skip_past(std::string_view& text, std::string_view mark, std::size_t within) {
  const auto at = text.substr(0, within + mark.size()).find(mark);
  if (at == npos) return false;
  text.remove_prefix(at + mark.size());
  return true;
}

bool is_hex(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
}

// DOMAIN:BUS:DEVICE, and .FUNCTION if it is there. Behind a volume management device, the domain has five digits.
std::string take_address(std::string_view& text) {
  std::size_t size = 0;
  while (size < text.size() && is_hex(text[size])) ++size;
  if (size < 4 || size > 8) return "";
  for (int field = 0; field < 2; ++field, size += 3) {
    if (text.size() < size + 3 || text[size] != ':' || !is_hex(text[size + 1]) || !is_hex(text[size + 2])) return "";
  }
  if (text.size() >= size + 2 && text[size] == '.' && is_hex(text[size + 1])) size += 2;
  std::string address = lower(text.substr(0, size));
  text.remove_prefix(size);
  return address;
}

// A process's name has at most 15 bytes, which may be commas, and may spell a word that decides a verdict.
void skip_process(std::string_view& text) {
  if (text.starts_with("pid=")) skip_past(text, ", ", 16);
  if (!skip(text, "name=")) return;
  if (const auto end = text.substr(0, 17).rfind(", "); end != npos) text.remove_prefix(end + 1);
}

// From after "Xid (" or "SXid (": "PCI:0000:91:00 GPU-I:03): 79, text".
std::optional<KernelEvent> numbered_event(std::string_view text, EventSource source) {
  skip(text, "PCI:");
  KernelEvent event{.address = take_address(text), .source = source, .in_mig_instance = text.starts_with(" GPU-I:")};
  if (event.address.empty() || !skip_past(text, "): ", 32)) return std::nullopt;
  int number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  if (parsed.ec != std::errc() || number < 0) return std::nullopt;
  text.remove_prefix(parsed.ptr - text.data());
  // Without its comma the number may have been cut short, and Xid 1 is not Xid 119.
  if (!skip(text, ",")) return std::nullopt;
  skip(text, " ");
  skip_process(text);
  const bool on_gpu = source == EventSource::gpu;
  const auto meaning = on_gpu ? meaning_of_xid(number, text) : meaning_of_sxid(number, text);
  if (!meaning) return std::nullopt;
  event.code.append(on_gpu ? "xid" : "sxid").append(std::to_string(number));
  event.meaning = *meaning;
  return event;
}

std::optional<KernelEvent> phrased_event(std::string_view text, std::span<const Phrase> phrases, EventSource source,
                                         std::string address) {
  const auto row = std::ranges::find_if(phrases, [&](const Phrase& phrase) { return text.find(phrase.words) != npos; });
  if (row == phrases.end()) return std::nullopt;
  return KernelEvent{std::string(row->code), std::move(address), source, row->meaning};
}

std::optional<KernelEvent> gpu_event(std::string_view text) {
  if (skip(text, "Xid (")) return numbered_event(text, EventSource::gpu);
  const bool names_gpu = skip(text, "GPU at ") || skip(text, "GPU ") || skip(text, "The NVIDIA GPU ");
  auto event = phrased_event(text, gpu_phrases(), EventSource::gpu, names_gpu ? take_address(text) : "");
  // Only a message that is about one GPU may drain: others quote the names of processes.
  return event && event->meaning.verdict == EventVerdict::drain && event->address.empty() ? std::nullopt : event;
}

std::optional<KernelEvent> aer_event(std::string_view text, std::string_view driver, std::string address) {
  // A root port passes on what it has heard from below.
  if (std::string_view rest = text; skip_past(rest, " received", 80) && (skip(rest, ": ") || skip(rest, " from "))) {
    if (std::string origin = take_address(rest); !origin.empty()) {
      return phrased_event(text, aer_phrases(), EventSource::pcie, std::move(origin));
    }
  }
  // The driver's name tells what the device is, even after it has vanished from the bus.
  auto source = EventSource::pcie;
  if (driver == "nvidia") source = EventSource::gpu;
  if (driver == "nvidia-nvswitch") source = EventSource::nvswitch;
  if (driver == "mlx5_core" || driver == "efa") source = EventSource::adapter;
  return phrased_event(text, aer_phrases(), source, std::move(address));
}

// "DRIVER ADDRESS: text", as the kernel prints for any PCI device.
std::optional<KernelEvent> device_event(std::string_view text) {
  const std::string_view driver = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(driver.size() + 1, text.size()));
  std::string address = take_address(text);
  if (address.empty() || driver.ends_with(':')) return std::nullopt;
  if (text.starts_with(": AER: ") || text.starts_with(": PCIe Bus Error: ")) {
    return aer_event(text, driver, std::move(address));
  }
  if (driver == "mlx5_core") return phrased_event(text, mlx5_phrases(), EventSource::adapter, std::move(address));
  return std::nullopt;
}

}  // namespace

std::optional<KernelEvent> classify(std::string_view message) {
  if (skip(message, "NVRM: ")) return gpu_event(message);
  if (std::string_view rest = message; skip(rest, "nvidia-nvswitch") && skip_past(rest, ": SXid (", 3)) {
    return numbered_event(rest, EventSource::nvswitch);
  }
  if (message.starts_with("mlx5_port_module_event:")) {
    return phrased_event(message, mlx5_phrases(), EventSource::adapter, "");
  }
  return device_event(message);
}

EventVerdict overridden(const std::string& code, EventVerdict verdict, const EventOverrides& overrides) {
  const auto found = overrides.find(code);
  return found == overrides.end() ? verdict : found->second;
}

std::string title_of(std::string_view code) {
  static constexpr auto spellings = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"xid", "Xid "}, {"sxid", "SXid "}, {"aer", "AER"}, {"rminit", "RmInitAdapter"}, {"nvrm", "NVRM"}});
  for (const auto& [prefix, title] : spellings) {
    if (skip(code, prefix)) return std::string(title).append(code);
  }
  return std::string(code);
}

}  // namespace sanity::inline core
