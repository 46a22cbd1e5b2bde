// Runs other programs, always by argument vector and never through a shell.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tally::pprof {

// Returns what the program writes to standard output. Fails if it does, or if it is missing; the
// message then names `package`.
std::string Capture(const std::vector<std::string>& words, std::string_view package,
                    std::string_view input = {});

// Starts a program and leaves it running. False if it is missing.
bool Launch(const std::vector<std::string>& words);

// Where `tool` is, by --tools or $PPROF_TOOLS: PREFIX,... or TOOL:PATH,... Else just its name.
std::string ToolPath(const std::string& tool, std::string_view tools_option);

}  // namespace tally::pprof
