// The process's mappings. Makes no call of malloc.
#pragma once

#include <cstdint>

#include "lib/format/buffer.h"

namespace tally::leak {

struct Range {
  uintptr_t start = 0;
  uintptr_t end = 0;

  static Range Of(const void* start, size_t bytes) {
    return {reinterpret_cast<uintptr_t>(start), reinterpret_cast<uintptr_t>(start) + bytes};
  }
  bool Contains(uintptr_t address) const { return address >= start && address < end; }
  size_t size() const { return end - start; }
};

struct Mapping {
  Range range;
  bool readable;
  bool writable;
  bool shared;
  std::string_view name;

  bool is_anonymous() const { return name.empty() || name.starts_with("[anon:"); }
};

// It is kept as text, in which no scan can take an address for a pointer.
class MemoryMap {
 public:
  MemoryMap();

  // False if /proc could not be read.
  bool ok() const { return text_.size() != 0 && !text_.failed(); }

  // In the order of their addresses.
  template <typename Visitor>
  void ForEach(Visitor visit) const {
    for (std::string_view rest = text_.view(); !rest.empty();) visit(TakeLine(rest));
  }

 private:
  static Mapping TakeLine(std::string_view& text);

  Buffer text_;
};

// Removes the first word, and the separators after it.
std::string_view TakeWord(std::string_view& text, char separator = ' ');

// With or without "0x"; 0 if it is no number.
uintptr_t ParseHex(std::string_view text);

}  // namespace tally::leak
