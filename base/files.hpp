#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// These throw std::system_error.
namespace sanity::inline base {

std::string read_file(const std::filesystem::path& file);

// By rename, so that a reader, or a crash, leaves the whole text or the earlier one. Makes the folder if need be.
void replace_file(const std::filesystem::path& file, std::string_view text);

// For a folder in which root is to write: a user who could write there too could lay links for root to follow.
void require_guarded(const std::filesystem::path& folder);

}  // namespace sanity::inline base
