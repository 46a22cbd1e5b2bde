// The private channel over which `tallyprof --listen` asks a process for profiles.
//
// Each process connects to the launcher's abstract SOCK_SEQPACKET socket and sends the secret. From
// then on the launcher sends a Request and the path of a named pipe, the process writes the answer
// to that pipe, and replies with an int: 0, or an errno value. Both ends come from one build.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <string_view>

namespace tally::channel {

// Its value is the socket's name, the secret, and then the launcher's process id.
inline constexpr const char* kVariable = "TALLYPROF_CHANNEL";
inline constexpr size_t kWordSize = 32;  // Of the name and of the secret.

enum class Request : char {
  kStartLegacy,  // These two reply at once, with EBUSY if a profile is running. The pipe gets the
  kStartProto,   // profile at kStop, or earlier if the program ends.
  kStop,
  kHeap,  // These two reply with ENOTSUP if the process has no heap profiler.
  kGrowth,
  kMappings,
  kContentionText,  // These two reply with ENODATA if locks are not being watched.
  kContentionProto,
};

inline sockaddr_un AddressOf(std::string_view name) {
  sockaddr_un address = {AF_UNIX, {}};
  std::ranges::copy(name, std::ranges::copy("tallyprof-", address.sun_path + 1).out - 1);
  return address;
}

// Starts the thread that answers, if the environment names a launcher. Call it once, at start-up.
void StartIfAsked();
void RestartInChild();

// Returns 0 or an errno value. Only libtcmalloc_and_profiler has it.
[[gnu::weak, gnu::visibility("hidden")]] int WriteHeap(Request request, int descriptor);

}  // namespace tally::channel
