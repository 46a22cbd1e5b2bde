#include "lib/base/memory_map.h"

#include "lib/base/file.h"
#include "lib/base/parse.h"

namespace tally {

// /proc/self shows nothing once the main thread has ended.
MemoryMap::MemoryMap(Detail detail) : detail_(detail) {
  const InputFile maps(detail == kPlain ? "/proc/thread-self/maps" : "/proc/thread-self/smaps");
  char buffer[512];
  for (std::string_view text; !(text = maps.Read(buffer)).empty();) text_.Append(text);
}

MapEntry MemoryMap::TakeEntry(std::string_view& text) const {
  std::string_view line = TakeWord(text, '\n');
  const Range range = {ParseHex(TakeWord(line, '-')), ParseHex(TakeWord(line))};
  const std::string_view mode = TakeWord(line);
  for (int field = 0; field < 3; ++field) TakeWord(line);  // Offset, device and inode.
  std::string_view flags;
  while (detail_ == kWithFlags && !text.empty()) {
    flags = TakeWord(text, '\n');
    if (TakeWord(flags, ':') == "VmFlags") break;
  }
  return {range, mode.starts_with('r'), mode.starts_with("rw"), mode.ends_with('s'), line, flags};
}

}  // namespace tally
