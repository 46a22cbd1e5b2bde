// What /proc says about this process. Async-signal-safe.
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "lib/base/file.h"
#include "lib/base/parse.h"
#include "lib/base/text.h"

namespace tally {

using ThreadName = FixedText<16>;

// Calls `visit(name)`, with a NUL behind the name, for each entry. False if it cannot be read.
template <typename Visitor>
bool ForEachEntry(const InputFile& folder, Visitor visit) {
  alignas(dirent64) char entries[512];
  ssize_t size;
  while ((size = getdents64(folder.descriptor(), entries, sizeof entries)) > 0) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries + at);
      visit(std::string_view(entry->d_name));
      at += entry->d_reclen;
    }
  }
  return size == 0;
}

// Calls `visit(tid)` for each thread. False if /proc cannot be read.
template <typename Visitor>
bool ForEachTask(Visitor visit, const char* folder = "/proc/self/task") {
  return ForEachEntry(InputFile(folder), [&](std::string_view name) {
    if (const auto tid = ParseInteger(name)) visit(static_cast<pid_t>(*tid));
  });
}

// The start of one of its files. Empty if that cannot be read.
std::string_view ReadTaskFile(pid_t tid, std::string_view name, std::span<char> buffer);

// Empty if the thread has ended.
ThreadName ReadThreadName(pid_t tid);

// Whether the thread waits in the kernel, and not merely for a core.
bool IsAsleep(pid_t tid);

// Gives the calling thread an empty table of descriptors, if the system allows. What it opens then
// never takes a number that the program is about to use. It must not be the last thread to end.
void LeaveProgramsDescriptors();

}  // namespace tally
