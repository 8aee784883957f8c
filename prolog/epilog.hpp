#pragma once

namespace sanity::prolog {

// Root, on every node that a job leaves: compares the passive checks with the prolog's, and drains for what broke.
int run_epilog();

}  // namespace sanity::prolog
