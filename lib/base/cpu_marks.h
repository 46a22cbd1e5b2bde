// Recognises the instructions that the compiler plugins write (tools/plugins/assembly.cc).
//
//   kMarkStep                 instructions begin at multiples of this
//   kMarkBytes                how many bytes the three functions may look at
//   kMarkerBytes              the size of a marker
//   MarkerAt(code)            the address that a marker here names, or 0
//   EntryAt(code)             the address of the EntryData of an entry here, or 0
//   IsOnWayToEntryMiss(code)  whether this is an entry's code that lies outside its function
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "lib/base/relative.h"

namespace tally::cpu {

struct [[gnu::packed]] EntryData {
  Relative resume;
  Relative unit;
  uint32_t index;
};

inline bool HasBytes(uintptr_t code, std::string_view bytes) {
  return std::memcmp(reinterpret_cast<const void*>(code), bytes.data(), bytes.size()) == 0;
}

inline uintptr_t RelativeAt(uintptr_t at) { return reinterpret_cast<const Relative*>(at)->get(); }

inline constexpr size_t kMarkBytes = 16;

#if defined(__x86_64__)

inline constexpr size_t kMarkStep = 1;
inline constexpr size_t kMarkerBytes = 7;

inline uintptr_t MarkerAt(uintptr_t code) {
  return HasBytes(code, "\x0f\x1f\x05") ? RelativeAt(code + 3) + 4 : 0;  // nopl offset(%rip)
}

// mov offset(%rip), %r11; test %r11, %r11; jz to just behind the data
inline uintptr_t EntryAt(uintptr_t code) {
  if (!HasBytes(code, "\x4c\x8b\x1d") || !HasBytes(code + 7, "\x4d\x85\xdb\x0f\x84")) return 0;
  return RelativeAt(code + 12) + 4 - sizeof(EntryData);
}

inline bool IsOnWayToEntryMiss(uintptr_t code) {
  constexpr std::string_view kLoadData = "\x4c\x8d\x1d\xea\xff\xff\xff";  // lea -22(%rip), %r11
  return HasBytes(code, kLoadData) || HasBytes(code - kLoadData.size(), kLoadData);
}

#else

inline constexpr size_t kMarkStep = 4;
inline constexpr size_t kMarkerBytes = 12;

// movz xzr, #0x7a11; b over one word
inline uintptr_t MarkerAt(uintptr_t code) {
  return HasBytes(code, {"\x3f\x42\x8f\xd2\x02\0\0\x14", 8}) ? RelativeAt(code + 8) : 0;
}

// blr x16; movz xzr, #0x7a12; and a branch over the data
inline uintptr_t EntryAt(uintptr_t code) {
  return HasBytes(code, {"\0\x02\x3f\xd6\x5f\x42\x8f\xd2", 8}) ? code + 12 : 0;
}

inline bool IsOnWayToEntryMiss(uintptr_t) { return false; }

#endif

}  // namespace tally::cpu
