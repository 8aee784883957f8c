// The text of `history --rma`.
#include <algorithm>
#include <array>

#include "report/text_page.hpp"
#include "report/ticket.hpp"

namespace sanity::report {
namespace {

void write_ticket_row(TextPage& page, std::string_view title, const std::string& value) {
  page.line("    {:<24} {}", title, value.empty() ? "not reported" : value);
}

void write_server(TextPage& page, const store::Server& server) {
  page.heading("Server");
  write_ticket_row(page, "Vendor", server.vendor);
  write_ticket_row(page, "Model", server.model);
  write_ticket_row(page, "Serial number", server.serial);
  write_ticket_row(page, "Mainboard serial number", server.board_serial);
  write_ticket_row(page, "BIOS", server.bios);
  write_ticket_row(page, "Kernel", server.kernel);
}

// The one that had the label then, which may have been replaced since.
const store::DeviceProfile* device_behind(const Finding& finding, const VendorTicket& ticket) {
  const auto then = store::devices_in(ticket.fault->measurements, 0);
  const auto measured = std::ranges::find(then, finding.device, &store::DeviceProfile::label);
  const auto found = std::ranges::find_if(ticket.devices, [&](const store::DeviceProfile& device) {
    return measured != then.end() ? device.id == measured->id : device.label == finding.device && !device.replaced;
  });
  return found == ticket.devices.end() ? nullptr : &*found;
}

void write_fault(TextPage& page, const VendorTicket& ticket) {
  page.heading("Fault");
  if (!ticket.fault) {
    page.line("  No check has found one in the hardware since the last repair.");
    return;
  }
  for (const Finding& finding : ticket.fault->findings) {
    page.line("  {}  {}", moment(ticket.fault->time), headline(finding));
    const store::DeviceProfile* device = device_behind(finding, ticket);
    if (device != nullptr && device->facts.contains("serial"))
      page.line("    {} is the {} with serial number {}", device->label, device->fact("model"), device->fact("serial"));
  }
  for (const std::string& command : ticket.commands) page.line("  To reproduce: {}", command);
}

void write_for_vendor(TextPage& page, const store::DeviceProfile& device) {
  constexpr auto rows = std::to_array<std::pair<const char*, std::string_view>>({{"model", "Model"},
                                                                                 {"serial", "Serial number"},
                                                                                 {"part_number", "Board part number"},
                                                                                 {"bus_id", "Slot"},
                                                                                 {"vbios", "VBIOS"},
                                                                                 {"inforom", "InfoROM"},
                                                                                 {"gsp_firmware", "GSP firmware"},
                                                                                 {"driver", "Driver"}});
  write_device(page, device);
  if (device.label == "cpu") return;
  if (const std::string reason = rma_reason(device); !reason.empty()) page.line("    RMA candidate: {}", reason);
  for (const auto& [key, title] : rows) write_ticket_row(page, title, device.fact(key));
  for (const auto& [counter, value] : device.counters) write_ticket_row(page, counter, std::to_string(value));
}

void write_incident_for_vendor(TextPage& page, const store::NodeIncident& incident) {
  // The site's jobs and stages mean nothing outside it.
  std::string what(name_of(incident.kind));
  if (incident.remedy != Remedy::none) what += fmt::format(", {}", name_of(incident.remedy));
  page.line("  {}  {}{}{}", moment(incident.time), what, incident.reason.empty() ? "" : ": " + incident.reason,
            store::is_drill(incident) ? " (drill: planted by the site, and no fault)" : "");
}

void write_kernel_quote(TextPage& page, const KernelQuote& quote) {
  const store::Entry& entry = quote.entry;
  page.line("  read on {}: {}{}, {}", moment(entry.time), entry.kind,
            entry.subject.empty() ? "" : " at " + entry.subject, counted(entry.count, "message"));
  for (const std::string& line : quote.lines.empty() ? Lines{entry.text} : quote.lines) page.line("    {}", line);
}

}  // namespace

std::string to_text(const VendorTicket& ticket) {
  TextPage page;
  page.line("{}: hardware and its errors, as of {}{}", ticket.node, moment(ticket.time),
            ticket.devices.empty() ? "; no device is on file" : "");
  write_server(page, ticket.server);
  write_fault(page, ticket);
  page.section("Kernel log, the latest first", ticket.kernel_log, write_kernel_quote);
  page.section("Devices", ticket.devices, write_for_vendor);
  page.section("Incidents", ticket.incidents, write_incident_for_vendor);
  return page.close(ticket.notes);
}

}  // namespace sanity::report
