// Who may ask the live endpoint, and by which methods.
#pragma once

#include <optional>
#include <string_view>

#include "tools/pprof/web/http_server.h"

namespace tally::launcher {

// The refusal, if there is one. An empty token is none.
std::optional<pprof::HttpReply> CheckAccess(const pprof::HttpRequest& request,
                                            std::string_view token);

}  // namespace tally::launcher
