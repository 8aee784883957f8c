// Why the watch ended a try. It comes from the job's own memory, so it is an accusation, and drains nothing.
#pragma once

#include "core/model/hang_kind.hpp"

namespace sanity::inline core {

struct Stall {
  HangKind kind = HangKind::none;  // `none` if the watch did not end the try
  Names nodes;                     // of the ranks at its root
  std::string evidence;            // one line
};

}  // namespace sanity::inline core
