// The one memory of this process, and its counter.
#pragma once

#include "watch/counter.hpp"

namespace sanity::watch {

// Makes them at the first call. Null if the job is not watched or that call failed, and then for good: a rank whose
// first communicators were missing would seem to be idle while it waits in them.
Counter* open_counter();

// Null unless open_counter() has succeeded in this process. It only reads a variable.
Counter* current_counter();

}  // namespace sanity::watch
