// Turns snapshots into frames with libdw. It parses the user's files, so it runs as the user.
#pragma once

#include <elfutils/libdwfl.h>

#include <memory>

#include "base/descriptor.hpp"
#include "daemon/signs/snapshot.hpp"

namespace sanity::daemon {

// Where a process's code is. It is taken as root, and none of it is parsed then.
struct ProcessImage {
  MemoryMap map;
  Descriptor root;  // the process's own, which is a container's
  std::string vdso;
};

ProcessImage image_of(const RankThread& thread);

struct NativeFrame {
  std::uint64_t pc = 0;
  std::string library;  // "libcuda.so.580.65.06"; empty for code that is in no file

  bool operator==(const NativeFrame&) const = default;
};

// Innermost first.
using NativeFrames = std::vector<NativeFrame>;

class Unwinder {
 public:
  explicit Unwinder(ProcessImage image);
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;

  NativeFrames unwind(const Snapshot& snapshot);
  // Empty if it has no symbol. This searches all of the library's, so it is for few frames.
  std::string function_of(const NativeFrame& frame) const;
  // "cuStreamSynchronize (libcuda.so.1)", or with an offset in the library for a function that has no name.
  std::string describe(const NativeFrame& frame, std::size_t max_bytes) const;
  // Why the files that frames led to could not be read.
  const Lines& unreadable() const { return unreadable_; }

 private:
  void report_modules();
  int open_module(const std::string& path);
  bool read_word(Dwarf_Addr address, Dwarf_Word* word) const;
  void set_registers(Dwfl_Thread* thread) const;
  NativeFrame frame_at(Dwarf_Addr pc) const;

  ProcessImage image_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  const Snapshot* snapshot_ = nullptr;  // the one that is being unwound
  Lines unreadable_;
};

}  // namespace sanity::daemon
