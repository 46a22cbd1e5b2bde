// Asks an HTTP or HTTPS server, with the proxies and certificates that the environment names.
#pragma once

#include <cstdint>
#include <string>

namespace tally::pprof {

struct HttpQuestion {
  std::string url;
  std::string host;   // That of the URL.
  std::string body;   // A POST, unless it is empty.
  std::string token;  // Unless it is empty, it is sent, and redirects are not followed.
  int64_t seconds_to_connect;
  int64_t seconds_expected;  // For showing progress.
  int64_t seconds_allowed;
};

struct HttpAnswer {
  long status = 0;
  std::string body;
  std::string redirect;  // Where one that was not followed leads.
};

// Fails unless a whole answer arrives in time, of kMaxFileBytes at most.
HttpAnswer Ask(const HttpQuestion& question);

}  // namespace tally::pprof
