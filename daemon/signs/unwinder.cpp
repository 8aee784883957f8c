#include "daemon/signs/unwinder.hpp"

#include <cxxabi.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include <fmt/format.h>

namespace sanity::daemon {
namespace {

constexpr std::string_view vdso_name = "[vdso]";
constexpr std::size_t most_unwound_frames = 256;
// libdw wants ids for the process and the thread, and only hands them back.
constexpr pid_t any_id = 1;

// Without its parameters, which would fill the line.
std::string demangled(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&free)> text(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr, free);
  if (!text) return symbol;
  const std::string name = text.get();
  int depth = 0;
  for (auto place = name.rfind(')'); place != std::string::npos; --place) {
    if (name[place] == ')') ++depth;
    if (name[place] == '(' && --depth == 0) return name.substr(0, place);
  }
  return text.get();
}

}  // namespace

ProcessImage image_of(const RankThread& thread) {
  ProcessImage image{read_memory_map(thread.folder),
                     Descriptor(open((thread.folder / "root").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC))};
  if (const auto vdso = std::ranges::find(image.map, vdso_name, &Mapping::path); vdso != image.map.end()) {
    image.vdso = copy_memory(thread.tid, vdso->start, vdso->end - vdso->start);
  }
  return image;
}

Unwinder::Unwinder(ProcessImage image) : image_(std::move(image)) {
  static const Dwfl_Callbacks files{.find_elf =
                                        [](Dwfl_Module*, void** self, const char* name, Dwarf_Addr, char**, Elf** elf) {
                                          Unwinder& unwinder = *static_cast<Unwinder*>(*self);
                                          if (name != vdso_name) return unwinder.open_module(name);
                                          *elf = elf_memory(unwinder.image_.vdso.data(), unwinder.image_.vdso.size());
                                          return -1;
                                        },
                                    // Separate debug files are large, and debuginfod would use the network.
                                    .find_debuginfo = [](auto...) { return -1; }};
  static const Dwfl_Thread_Callbacks threads{
      .next_thread = [](Dwfl*, void*, void**) { return 0; },
      .get_thread = [](Dwfl*, pid_t, void* self, void** for_thread) { return *for_thread = self, true; },
      .memory_read = [](Dwfl*, Dwarf_Addr address, Dwarf_Word* word,
                        void* self) { return static_cast<Unwinder*>(self)->read_word(address, word); },
      .set_initial_registers = [](Dwfl_Thread* thread,
                                  void* self) { return static_cast<Unwinder*>(self)->set_registers(thread), true; }};
  session_.reset(dwfl_begin(&files));
  if (session_) report_modules();
  if (!session_ || !dwfl_attach_state(session_.get(), nullptr, any_id, &threads, this)) {
    throw std::runtime_error(fmt::format("libdw: {}", dwfl_errmsg(-1)));
  }
}

// A module reaches from the mapping of its file's start to the end of its code.
void Unwinder::report_modules() {
  std::map<std::string_view, std::uint64_t> starts;
  std::map<std::uint64_t, const Mapping*> last_code;
  for (const Mapping& mapping : image_.map) {
    if (!mapping.path.starts_with('/') && mapping.path != vdso_name) continue;
    // Some linkers begin several segments in the file's first page.
    const bool follows = &mapping != image_.map.data() && (&mapping - 1)->path == mapping.path &&
                         (&mapping - 1)->offset == 0 && (&mapping - 1)->end - (&mapping - 1)->start <= 64 << 10;
    if (mapping.offset == 0 && !follows) starts[mapping.path] = mapping.start;
    if (mapping.executable && starts.contains(mapping.path)) last_code[starts[mapping.path]] = &mapping;
  }
  for (const auto& [start, code] : last_code) {
    void** self = nullptr;
    dwfl_module_info(dwfl_report_module(session_.get(), code->path.c_str(), start, code->end), &self, nullptr, nullptr,
                     nullptr, nullptr, nullptr, nullptr);
    if (self != nullptr) *self = this;
  }
  dwfl_report_end(session_.get(), nullptr, nullptr);
}

int Unwinder::open_module(const std::string& path) {
  // By now the path may be a pipe or a terminal.
  constexpr int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  int file = openat(image_.root.get(), path.c_str() + 1, flags);
  // After a mere chroot, the kernel gives the paths as we see them.
  if (file < 0 && errno == ENOENT) file = open(path.c_str(), flags);
  const char* why = file < 0 ? std::strerror(errno) : "not a file";
  if (struct stat kind{}; fstat(file, &kind) == 0 && S_ISREG(kind.st_mode)) return file;
  if (file >= 0) close(file);
  unreadable_.push_back(fmt::format("cannot read {}: {}", printable(fs::path(path).filename().string(), 60), why));
  return -1;
}

bool Unwinder::read_word(Dwarf_Addr address, Dwarf_Word* word) const {
  const std::string& stack = snapshot_->stack;
  const std::uint64_t offset = address - snapshot_->stack_start;
  if (offset > stack.size() || stack.size() - offset < sizeof(*word)) return false;
  std::memcpy(word, stack.data() + offset, sizeof(*word));
  return true;
}

void Unwinder::set_registers(Dwfl_Thread* thread) const {
  for (const auto& [number, value] : snapshot_->registers.numbered) {
    dwfl_thread_state_registers(thread, number, 1, &value);
  }
  dwfl_thread_state_register_pc(thread, snapshot_->registers.pc);
}

NativeFrame Unwinder::frame_at(Dwarf_Addr pc) const {
  const auto mapping = std::ranges::upper_bound(image_.map, pc, {}, &Mapping::end);
  if (mapping == image_.map.end() || pc < mapping->start || !mapping->executable) return {.pc = pc};
  return {pc, fs::path(mapping->path).filename()};
}

NativeFrames Unwinder::unwind(const Snapshot& snapshot) {
  using Counters = std::vector<Dwarf_Addr>;
  const auto collect = [](Dwfl_Frame* frame, void* into) -> int {
    Counters& counters = *static_cast<Counters*>(into);
    Dwarf_Addr pc = 0;
    bool interrupted = false;
    if (!dwfl_frame_pc(frame, &pc, &interrupted)) return DWARF_CB_ABORT;
    // A return address may lie in the next function.
    counters.push_back(interrupted ? pc : pc - 1);
    return counters.size() < most_unwound_frames ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  Counters counters;
  snapshot_ = &snapshot;
  // Its error says nothing, as a whole stack may end in one too.
  dwfl_getthread_frames(session_.get(), any_id, collect, &counters);
  NativeFrames frames;
  for (const Dwarf_Addr pc : counters) frames.push_back(frame_at(pc));
  // Where it has no table, libdw guesses from the frame pointer.
  while (frames.size() > 1 && frames.back().library.empty()) frames.pop_back();
  return frames;
}

std::string Unwinder::function_of(const NativeFrame& frame) const {
  if (frame.library.empty()) return "";
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name = dwfl_module_addrinfo(dwfl_addrmodule(session_.get(), frame.pc), frame.pc, &offset, &symbol,
                                          nullptr, nullptr, nullptr);
  // In a stripped library the nearest symbol may be far away. A version follows the '@'.
  return name == nullptr || offset >= symbol.st_size ? "" : demangled(std::string(name, std::strcspn(name, "@")));
}

std::string Unwinder::describe(const NativeFrame& frame, std::size_t max_bytes) const {
  if (frame.library.empty()) return fmt::format("{:#x}", frame.pc);
  Dwarf_Addr start = 0;
  dwfl_module_info(dwfl_addrmodule(session_.get(), frame.pc), nullptr, &start, nullptr, nullptr, nullptr, nullptr,
                   nullptr);
  const std::string function = function_of(frame);
  const std::string place = " (" + printable(frame.library, max_bytes / 2) + ")";
  return printable(function.empty() ? fmt::format("{:#x}", frame.pc - start) : function, max_bytes - place.size()) +
         place;
}

}  // namespace sanity::daemon
