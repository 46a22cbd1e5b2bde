// The web view: one HTML file that holds its data, script and style, and loads nothing.
#pragma once

#include <string>

#include "tools/pprof/profile/profile.h"
#include "tools/pprof/report/options.h"

namespace tally::pprof {

std::string WebPage(const Profile& profile, const ReportOptions& options);

}  // namespace tally::pprof
