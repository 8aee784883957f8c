// Several calls go through syscall(), because their wrappers are later than glibc 2.17 or take a later version's name.
#include "watch/process_memory.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

namespace sanity::watch {
namespace {

struct ProcessMemory {
  int file = -1;
  struct stat status{};
  RankMemory* shared = nullptr;
  Counter* counter = nullptr;
};

struct PrivatePages {
  ProcessMemory memory;
  Counter counter;
};

constinit ProcessMemory unwatched;
constinit std::atomic<ProcessMemory*> process_memory{nullptr};

// A file that outgrows the limit would end the job with SIGXFSZ.
bool fits_file_size_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= sizeof(RankMemory);
}

// In a program that has closed its output, whatever it prints would otherwise land in the memory.
int above_standard_streams(int file) {
  if (file < 0 || file > STDERR_FILENO) return file;
  const auto moved = static_cast<int>(syscall(SYS_fcntl, file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  close(file);
  return moved;
}

// A page that could not be had later would end the job with SIGBUS.
bool reserve_pages(int file) {
  for (int tries = 0; tries < 100; ++tries) {
    if (syscall(SYS_fallocate, file, 0, off_t{0}, off_t{sizeof(RankMemory)}) == 0) return true;
    if (errno != EINTR) break;
  }
  return false;
}

int sealed_file(const char* watch) {
  std::array<char, 250> name{};  // the kernel's limit
  const int length = std::snprintf(name.data(), name.size(), "%s%s", rank_memory_name, watch);
  if (length >= std::ssize(name) || !fits_file_size_limit()) return -1;
  const int file =
      above_standard_streams(static_cast<int>(syscall(SYS_memfd_create, name.data(), MFD_CLOEXEC | MFD_ALLOW_SEALING)));
  if (file < 0) return -1;
  if (reserve_pages(file) && syscall(SYS_fcntl, file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0) return file;
  close(file);
  return -1;
}

// Every page is written to, so that no event meets a page fault.
void* map_pages(std::size_t size, int flags, int file) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0);
  return pages == MAP_FAILED ? nullptr : std::memset(pages, 0, size);
}

// -1 if none of them holds a number.
int first_number(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    const char* text = std::getenv(variable);
    if (text == nullptr) continue;
    const char* end = text + std::strlen(text);
    int number = -1;
    if (std::from_chars(text, end, number).ptr == end && number >= 0) return number;
  }
  return -1;
}

ProcessMemory* make_memory() {
  const char* watch = std::getenv(watch_variable);
  const int file = watch == nullptr || *watch == '\0' ? -1 : sealed_file(watch);
  if (file < 0) return &unwatched;
  void* shared_pages = map_pages(sizeof(RankMemory), MAP_SHARED, file);
  void* own_pages =
      shared_pages == nullptr ? nullptr : map_pages(sizeof(PrivatePages), MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (own_pages == nullptr) {
    if (shared_pages != nullptr) munmap(shared_pages, sizeof(RankMemory));
    close(file);
    return &unwatched;
  }

  auto* shared = new (shared_pages) RankMemory;
  shared->identity.launcher_rank = first_number({"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK"});
  shared->identity.task = first_number({"SLURM_PROCID"});
  shared->identity.tasks = first_number({"SLURM_STEP_NUM_TASKS"});
  auto* own = new (own_pages)
      PrivatePages{.memory = {.file = file, .shared = shared}, .counter{*shared, static_cast<std::uint32_t>(getpid())}};
  own->memory.counter = &own->counter;
  syscall(SYS_fstat, file, &own->memory.status);
  return &own->memory;
}

void discard(ProcessMemory* memory) {
  if (memory == nullptr || memory == &unwatched) return;
  // The program may have closed it, and have a file of its own under that number.
  struct stat now{};
  if (syscall(SYS_fstat, memory->file, &now) == 0 && now.st_dev == memory->status.st_dev &&
      now.st_ino == memory->status.st_ino)
    close(memory->file);
  munmap(memory->shared, sizeof(RankMemory));
  munmap(memory, sizeof(PrivatePages));
}

// A data loader's workers would otherwise be taken for the rank, and keep its memory after its death.
void forget_parents_memory() {
  const int error = errno;
  discard(process_memory.exchange(nullptr));
  errno = error;
}

[[gnu::constructor]] void prepare_for_children() {
  if (pthread_atfork(nullptr, nullptr, forget_parents_memory) != 0) process_memory = &unwatched;
}

}  // namespace

Counter* open_counter() {
  if (process_memory == nullptr) {
    const int error = errno;
    // Threads that come together each make one, and all but one are discarded. A lock could be held across a fork.
    ProcessMemory* made = make_memory();
    ProcessMemory* none = nullptr;
    if (!process_memory.compare_exchange_strong(none, made)) {
      discard(made);
    } else if (made != &unwatched) {
      made->shared->format = rank_memory_format;
    }
    errno = error;
  }
  return current_counter();
}

Counter* current_counter() {
  const ProcessMemory* memory = process_memory;
  return memory == nullptr ? nullptr : memory->counter;
}

}  // namespace sanity::watch
