#pragma once

#include <functional>
#include <string>

#include <gtest/gtest.h>

#include "base/text.hpp"

namespace sanity {

// The message with which input is refused. The test fails if it is accepted.
inline std::string refusal(const std::function<void()>& read) {
  try {
    read();
  } catch (const InputError& error) {
    return error.what();
  }
  ADD_FAILURE() << "the input was accepted";
  return "";
}

}  // namespace sanity
