#include "lib/leak/memory_map.h"

#include <cstdlib>

#include "lib/base/file.h"

namespace tally::leak {

std::string_view TakeWord(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.find_first_not_of(separator, word.size()), text.size()));
  return word;
}

uintptr_t ParseHex(std::string_view text) {
  return std::strtoull((FixedText<24>() << text).c_str(), nullptr, 16);
}

// /proc/self shows nothing once the main thread has ended.
MemoryMap::MemoryMap() {
  const InputFile maps("/proc/thread-self/maps");
  char buffer[4096];
  for (std::string_view text; !(text = maps.Read(buffer)).empty();) text_.Append(text);
}

Mapping MemoryMap::TakeLine(std::string_view& text) {
  std::string_view line = TakeWord(text, '\n');
  const Range range = {ParseHex(TakeWord(line, '-')), ParseHex(TakeWord(line))};
  const std::string_view mode = TakeWord(line);
  for (int field = 0; field < 3; ++field) TakeWord(line);  // Offset, device and inode.
  return {range, mode.starts_with('r'), mode.starts_with("rw"), mode.ends_with('s'), line};
}

}  // namespace tally::leak
