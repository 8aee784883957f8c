// How a device stands among its likes.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace sanity::inline core {

struct Standing {
  double reference = 0;  // the median of the others; of two in the middle, the lower
  std::size_t peers = 0;
  double shortfall = 0;  // beyond what is healthy, as a fraction of the reference; positive if the device is behind
};

class SpeedPeers {
 public:
  SpeedPeers() = default;
  explicit SpeedPeers(std::vector<double> figures);

  // For one of the figures. `tolerance` is the fraction below the reference that is still healthy.
  std::optional<Standing> rank(double figure, double tolerance) const;
  // For a figure that was left out of them.
  std::optional<Standing> rank_outsider(double figure, double tolerance) const;

 private:
  Standing against(double figure, double reference, std::size_t peers, double tolerance) const;

  std::vector<double> sorted_;
  double median_ = 0;
  double spread_ = 0;  // the least standard deviation that is plausible, from the median absolute deviation
};

class DigestVote {
 public:
  void add(const std::string& digest);

  std::size_t majority() const { return 2 * most_ > total_ ? most_ : 0; }
  std::size_t votes_for(const std::string& digest) const { return votes_.at(digest); }
  bool outvoted(const std::string& digest) const { return majority() > 0 && votes_for(digest) < most_; }
  bool undecided() const { return majority() == 0; }

 private:
  std::map<std::string, std::size_t> votes_;
  std::size_t total_ = 0;
  std::size_t most_ = 0;
};

}  // namespace sanity::inline core
