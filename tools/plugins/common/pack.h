#pragma once

#include <string>
#include <string_view>

namespace tally::plugins {

// As lib/base/plugin_abi.h says.
std::string Pack(std::string_view bytes);

}  // namespace tally::plugins
