// For outputs that write long lists of JSON one row at a time, so that no large tree is ever built.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace tally::pprof {

using OrderedJson = nlohmann::ordered_json;

// Bytes that are not UTF-8 become U+FFFD.
inline std::string Dump(const OrderedJson& json) {
  return json.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

// Begins the next element of an array, on a line of its own.
inline std::string& NextRow(std::string& out) { return out += out.ends_with('[') ? "\n" : ",\n"; }

}  // namespace tally::pprof
