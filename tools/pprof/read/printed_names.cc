#include "tools/pprof/read/printed_names.h"

#include "tools/pprof/base/strings.h"

namespace tally::pprof {

uint64_t TakeStartAddress(std::string_view& name) {
  constexpr size_t kSuffixBytes = 18;
  if (name.size() <= kSuffixBytes || !name.ends_with('>')) return 0;
  const size_t at = name.size() - kSuffixBytes;
  const auto address = ParseHex(name.substr(at + 1, kSuffixBytes - 2));
  if (name[at] != '<' || !address) return 0;
  name.remove_suffix(kSuffixBytes);
  return *address;
}

}  // namespace tally::pprof
