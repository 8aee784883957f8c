// GPU memory that holds a pattern. The GPU must be current; all but `error` only queue work on its stream.
#pragma once

#include "kernels/words.hpp"
#include "probes/checks/compute/word_errors.hpp"
#include "probes/devices/cuda/gpu.hpp"

namespace sanity::probes {

class WordBuffer {
 public:
  // Rounded down to whole tiles.
  WordBuffer(const Gpu& gpu, std::size_t bytes)
      : gpu_(gpu), count_(bytes / sizeof(std::uint64_t) / kernels::tile_words * kernels::tile_words) {
    // A kernel's first launch loads it, which must not fall into anybody's timing.
    require(kernels::write_words(data(), kernels::tile_words, kernels::patterns::WordPattern(~0U), gpu.stream()),
            "a pattern");
    require(kernels::check_words(data(), kernels::tile_words, kernels::patterns::WordPattern(~0U), counts_.get(),
                                 gpu.stream()),
            "a pattern");
  }

  std::uint64_t* data() const { return words_.get(); }
  std::size_t count() const { return count_; }
  std::size_t bytes() const { return count_ * sizeof(std::uint64_t); }

  void write(kernels::patterns::WordPattern pattern) const {
    require(kernels::write_words(data(), count_, pattern, gpu_.stream()), "a pattern");
  }
  void corrupt(const DrillEffect& effect) const { gpu_.corrupt(effect, data(), count_, 64); }
  void check(kernels::patterns::WordPattern pattern) const {
    require(kernels::check_words(data(), count_, pattern, counts_.get(), gpu_.stream()), "a pattern");
  }
  // Waits for the last check.
  std::optional<std::string> error() const {
    return word_error(gpu_.fetch(counts_.get(), 1, "a pattern").front(), count_);
  }

 private:
  const Gpu& gpu_;
  std::size_t count_;
  DeviceMemory<kernels::patterns::WordCounts> counts_ = allocate_on_device<kernels::patterns::WordCounts>(1);
  DeviceMemory<std::uint64_t> words_ = allocate_on_device<std::uint64_t>(count_);
};

}  // namespace sanity::probes
