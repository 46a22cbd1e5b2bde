// Shows a report in another program.
#pragma once

#include <string>
#include <string_view>

#include "tools/pprof/cli/session.h"

namespace tally::pprof {

// Starts $BROWSER or the desktop's browser. False without a display, or if there is none.
bool OpenBrowser(const std::string& location);

// Writes `content` to a new temporary file, prints its path, and opens it in `viewer`, which comes
// from the package of the same name; "" is the browser. With --output, only writes that file.
void Show(const Session& session, std::string_view content, std::string_view extension,
          const std::string& viewer);

}  // namespace tally::pprof
