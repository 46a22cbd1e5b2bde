#include "lib/base/memory_map.h"

#include "lib/base/file.h"
#include "lib/base/parse.h"

namespace tally {

// /proc/self shows nothing once the main thread has ended.
MemoryMap::MemoryMap() {
  const InputFile maps("/proc/thread-self/maps");
  char buffer[512];
  for (std::string_view text; !(text = maps.Read(buffer)).empty();) text_.Append(text);
}

MapEntry MemoryMap::TakeLine(std::string_view& text) {
  std::string_view line = TakeWord(text, '\n');
  const Range range = {ParseHex(TakeWord(line, '-')), ParseHex(TakeWord(line))};
  const std::string_view mode = TakeWord(line);
  for (int field = 0; field < 3; ++field) TakeWord(line);  // Offset, device and inode.
  return {range, mode.starts_with('r'), mode.starts_with("rw"), mode.ends_with('s'), line};
}

}  // namespace tally
