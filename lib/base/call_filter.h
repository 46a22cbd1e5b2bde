// Whether a system call is safe under the calling thread's seccomp filters, which may kill.
//
// The libraries take systemd's @system-service set for granted, and ask here before any other call.
// Async-signal-safe; keeps errno.
#pragma once

namespace tally {

enum class FilteredCall { kMincore, kPerfEventOpen, kPtrace };

// One quick system call. Ask each time: a thread can get a filter at any moment.
bool HasCallFilter();

// Under a filter, the call is tried in a child process, and the answer is kept while the filters
// stay the same. One that was found while there was a single thread serves all later threads.
bool MayCall(FilteredCall call);

}  // namespace tally
