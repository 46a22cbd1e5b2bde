#include "tools/pprof/base/error.h"

namespace tally::pprof {
namespace {

thread_local std::string* held_warnings = nullptr;

}  // namespace

HeldWarnings::HeldWarnings() { held_warnings = &text_; }
HeldWarnings::~HeldWarnings() { held_warnings = nullptr; }

void PrintWarning(std::string_view text) {
  if (held_warnings == nullptr) return fmt::print(stderr, "{}\n", Printable(text));
  held_warnings->append(Printable(text)).push_back('\n');
}

std::string Printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += c;
    }
  }
  return result;
}

}  // namespace tally::pprof
