// Tests every kernel of the libraries that a model has used against exact arithmetic.
#pragma once

#include "probes/checks/models/workspace.hpp"

namespace sanity::probes {

// In the model's own memory, so the model must still exist, and is of no use afterwards. A kernel that is wrong ends
// the measurement, with more to say than the training had.
void test_library_kernels(const Probe& probe, Workspace& workspace, Measurement& measurement);

}  // namespace sanity::probes
