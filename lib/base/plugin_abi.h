// What the compiler plugins put into an object, and libprofiler reads. doc/plugins.md explains it.
// The plugins include this as C++17.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tally::abi {

inline constexpr uint32_t kVersion = 1;

// Where an entry goes when it finds no slot. Linkers print the name if the library is missing.
inline constexpr char kEntryMiss[] = "tallyprof_counts_need_lprofiler__link_with_tallyprof_cc";

// A tail call would hide its caller from code that no plugin has built. So a site makes an ordinary
// call until it has been seen to lead to an entry, and again once it has led elsewhere.
enum class Gate : uint8_t { kUntried, kOpen, kShut };

// One for each object, in its writable data. Every version begins with the first four fields.
struct Unit {
  intptr_t words_offset;  // Of ThreadWords from the thread pointer; 0 until the unit has run.
  uintptr_t counters;     // To which a thread adds its shift. It begins as `scratch`.
  uint32_t version;
  uint32_t counter_count;

  // Both begin as zeros.
  uint64_t* scratch;  // The counts of ifunc resolvers.
  Gate* sites;        // A marker names its site by that one's address.

  const uint8_t* table;
  uint32_t table_bytes;
  uint32_t flags;
};

enum UnitFlags : uint32_t {
  kLeavesNotes = 1,
  kIsOptimizedAgain = 2,  // The linker may inline its functions, entries and all.
};

// The calls of one function that return to one address.
struct Slot {
  uint64_t key;  // (the entry's id ^ the return address) + CallNote::token; 0 if it is free.
  uint64_t calls;
};

// What a call leaves for its callee if the return address will not tell where it came from.
struct CallNote {
  uint64_t token;  // A mix of the other three. The next entry clears it.
  uintptr_t marker;
  uintptr_t origin;  // For a tail call, the caller's own return address.
  uintptr_t target;  // For one through a pointer.
};

struct ThreadWords {
  uintptr_t slot_mask;  // In bytes. Read before `slots`, which only grows.
  Slot* slots;
  uintptr_t shift;
  CallNote note;
};

// The table is packed as pairs of a run of new bytes and a copy of earlier ones:
//   SIZE {COUNT BYTE... [LENGTH DISTANCE]}...
// Numbers are varints, and all goes through a ByteCoder. Copies may also be of kTablePreface, which
// counts as coming first. Unpacked it is these lists, each behind its length:
//   files      TEXT                                    a text ends with NUL
//   functions  TEXT FILE LINE                          the text is the symbol
//   sites      KIND [FUNCTION~ FILE LINES~ [HASH]]     LINES from the function's own
//   edges      SITE~ FUNCTION~                         the callee
//   counters   a list of EDGE~ TIMES                   the calls that one count stands for
//   entries    FUNCTION, and such a list
// An index with ~ is the zigzag difference from the last of its column.
enum class SiteKind : uint8_t {
  kUnknown,      // Always site 0. The first three have no further fields.
  kTransparent,  // Always site 1: in a function that is not instrumented.
  kInner,        // Always site 2: one variant of a constructor or destructor enters another.
  kPlain,
  kDirectTail,  // With the hash of the callee's symbol.
  kIndirectTail,
};
inline constexpr uint32_t kUnknownSite = 0;
inline constexpr uint32_t kTransparentSite = 1;
inline constexpr uint32_t kInnerSite = 2;

// In place of an index, for an entry that only readies its function for counters and markers.
inline constexpr uint32_t kNoEntry = 0x7fffffff;

// Added to the index if the function around the entry is not instrumented, and so charges its calls
// to its own caller.
inline constexpr uint32_t kInTransparentHost = 0x80000000;

// The same for all variants of a constructor or destructor, since one may be another's alias.
constexpr uint32_t HashSymbol(std::string_view symbol) {
  uint32_t hash = 2166136261;
  char last = 0;
  for (const char letter : symbol) {
    const bool is_variant = (last == 'C' || last == 'D') && letter >= '1' && letter <= '4';
    hash = (hash ^ static_cast<uint8_t>(is_variant ? '1' : letter)) * 16777619;
    last = letter;
  }
  return hash;
}

}  // namespace tally::abi
