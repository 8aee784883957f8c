// Reading many files at once.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <future>
#include <vector>

namespace sanity::inline base {

// Calls `read` with each index below `count`, from several threads, and passes on an exception.
void read_in_parallel(std::size_t count, const auto& read) {
  // On a network file system the time goes into round trips, however few cores there are.
  constexpr std::size_t readers = 16;
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> pending(std::min(count, readers));
  for (std::future<void>& reader : pending) {
    reader = std::async(std::launch::async, [&] {
      for (std::size_t index = next++; index < count; index = next++) read(index);
    });
  }
  for (std::future<void>& reader : pending) reader.get();
}

}  // namespace sanity::inline base
