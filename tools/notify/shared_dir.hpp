// Work in shared_dir, which may hang.
#pragma once

#include <future>
#include <stdexcept>
#include <thread>

namespace sanity::notify {

// Throws what the work throws, or if it hangs. It then leaves a thread behind, so the work must own what it uses.
template <typename Work>
auto in_shared_dir(Work work) {
  constexpr std::chrono::seconds patience{20};
  std::packaged_task task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  if (result.wait_for(patience) != std::future_status::ready) throw std::runtime_error("shared_dir does not answer");
  return result.get();
}

}  // namespace sanity::notify
