// The places where code built with tallyprof/fast_counts.h counts a call. Async-signal-safe
// and thread-safe.
//
// Version 1 of the ABI. Each site has a zeroed word, and increments a counter at %gs plus an
// address. A thread's %gs leads to its own mirror of those addresses; with a %gs of 0 it counts at
// the addresses themselves.
//  - In a program, the address is the word's. A Marker beside the code describes the site.
//  - In a library, the word holds the address. While it is 0, the site's Stub calls
//    tallyprof_fast_miss, which gives it a counter from the pool.
// No section lists the sites, so a linker may drop or fold any of them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "lib/base/range.h"
#include "lib/base/relative.h"

namespace tally::fast {

inline constexpr uint8_t kAbiVersion = 1;

struct [[gnu::packed]] Description {
  Relative word;
  Relative got_entry;  // Which holds the function's address.
};

// What follows a call of tallyprof_fast_miss. Every version begins with the jump and the version.
struct [[gnu::packed]] Stub {
  uintptr_t site() const { return resume.get() + sizeof resume - 1; }

  uint8_t jump;
  Relative resume;
  uint8_t version;
  uint8_t in_library;  // If not, it only asks for a %gs, and has no description.
  Description description;
};

struct [[gnu::packed]] Marker {
  static constexpr std::string_view kMagic = "\x0f\x0b\x74\xa1\x1f\xc0\x9d";

  char magic[kMagic.size()];
  uint8_t version;
  Relative site;
  Description description;
};

struct Site {
  uintptr_t counter;
  uintptr_t callee;   // A stable address (see StableAddress).
  uintptr_t address;  // Of the increment; stable too.
};

// Where counters are: the program's writable memory, and the pool. Both are empty if there is no
// memory. The first call sets them up.
std::span<const Range, 2> CounterRanges();

// Whether the ranges have been set up, and whether that was for code built with the header.
bool IsInUse();
bool HasSites();
void NoteProgramHasSites();

// Gives a library's site its counter. A library that is loaded again gets the counters that it had.
// Returns 0 if there is no room.
uintptr_t Register(const Stub& stub);

// Gives a plugin's unit so many counters from the pool. Returns 0 if there is no room.
uintptr_t Reserve(size_t counters);

// Both in the order of their counters. The first call of ProgramSites reads all of its code.
std::span<const Site> ProgramSites();
std::span<const Site> LibrarySites();

// Whether the function around this return address has a site.
bool IsInFastFunction(uintptr_t return_address);

}  // namespace tally::fast
