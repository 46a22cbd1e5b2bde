#include "tools/pprof/web/page.h"

#include <fmt/core.h>

#include "tools/pprof/web/page_data.h"

// From assets.S.
extern "C" const char tally_page_style[], tally_page_body[], tally_page_script[];

namespace tally::pprof {
namespace {

// The policy has the browser itself refuse every request.
constexpr std::string_view kPage = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:;
  script-src 'unsafe-inline'; style-src 'unsafe-inline'; base-uri 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>tallyprof</title>
<link rel="icon" href="data:,">
<style>
{}</style>
</head>
<body>
{}<script id="data" type="application/json">{}</script>
<script>
{}</script>
</body>
</html>
)";

// In JSON a `<` stands only inside strings. Without any, no text can end the script element.
std::string WithoutTags(std::string_view json) {
  std::string out;
  out.reserve(json.size());
  for (size_t at = 0; (at = json.find('<')) != json.npos; json.remove_prefix(at + 1)) {
    out.append(json, 0, at).append("\\u003c");
  }
  out += json;
  return out;
}

}  // namespace

std::string WebPage(const Profile& profile, const ReportOptions& options) {
  return fmt::format(kPage, +tally_page_style, +tally_page_body,
                     WithoutTags(PageData(profile, options)), +tally_page_script);
}

}  // namespace tally::pprof
