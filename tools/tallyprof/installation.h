// The rest of the product, found from where this program is, so that an installation can be moved.
#pragma once

#include <filesystem>
#include <string_view>

namespace tally::launcher {

// Fails if that library is not installed.
std::filesystem::path FindLibrary(std::string_view soname);
std::filesystem::path LibraryFolder();
bool HasLibrary(std::string_view soname);

std::filesystem::path PprofPath();

}  // namespace tally::launcher
