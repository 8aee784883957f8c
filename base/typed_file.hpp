// Reading a file that a person has written, with whatever editor or spreadsheet.
#pragma once

#include <cstddef>
#include <string>

#include "base/text.hpp"

namespace sanity::inline base {

// The text with no byte order mark, and with every line end as "\n". No more than `most_mib` are ever read. Throws
// InputError, with a sentence that is to follow the file's name.
std::string read_typed_file(const fs::path& file, std::size_t most_mib = 1);

}  // namespace sanity::inline base
