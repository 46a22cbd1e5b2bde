// Files from the servers in $DEBUGINFOD_URLS, through elfutils' client and its cache.
//
// The client is loaded on first use, so it costs nothing and need not be installed otherwise.
#pragma once

#include <string>
#include <string_view>

namespace tally::pprof {

// Each returns the path of a copy, or nothing if no server is set or none has the file. `path` is
// the name of the program or library that has the build id, for messages. Any thread may call them.
std::string FetchDebugFile(const std::string& build_id, std::string_view path);
std::string FetchBinary(const std::string& build_id, std::string_view path);

// Here `path` is that of the source file, as the debug data has it.
std::string FetchSource(const std::string& build_id, const std::string& path);

bool HasDebuginfodServers();

}  // namespace tally::pprof
