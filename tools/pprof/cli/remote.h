// Fetches profiles and names from a server that speaks gperftools' or Go's protocol.
#pragma once

#include <optional>
#include <string>

#include "tools/pprof/cli/options.h"
#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

struct Address {
  std::string scheme;
  std::string host;
  int port;
  std::string path;  // With the query; may be empty.
};

// Only http[s]://... and HOST:PORT[/...] are addresses, and only if no file has that name.
std::optional<Address> ParseAddress(const std::string& argument);

// Keeps a copy in $PPROF_TMPDIR. With `asks_for_names`, has the server name what addresses it can.
Profile FetchProfile(const Address& address, const Options& options, bool asks_for_names);

}  // namespace tally::pprof
