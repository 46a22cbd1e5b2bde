// All that the page knows of a profile, as the JSON that page/types.d.ts describes.
#pragma once

#include <string>

#include "tools/pprof/profile/profile.h"
#include "tools/pprof/report/options.h"

namespace tally::pprof {

std::string PageData(const Profile& profile, ReportOptions options);

}  // namespace tally::pprof
