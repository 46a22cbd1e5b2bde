// What pprof's tests share.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/sandbox.h"

namespace tally::test {

// For commands: the folder of the programs that the tests profile.
inline const std::string kPrograms = "$TALLY_SOURCE/tests/tools/pprof/programs";

// Holds programs/demo.cc, built and run once for all tests:
//   counted, with counted.prof and twice.prof (of `counted 2`)
//   plain, with plain.prof in the binary format, and plain.heap
const Sandbox& Demo();

// Runs `pprof ARGUMENTS` there, which must succeed, and returns its standard output.
std::string Pprof(const std::string& arguments);

// Requires status 1, nothing on standard output, and one line on standard error, which it returns.
std::string Refusal(const Sandbox& sandbox, const std::string& command);

bool Finds(const std::string& text, const std::string& expression);
// The first group of the first match, which must exist.
std::string Capture(const std::string& text, const std::string& expression);

// Flat and cumulative figures by name, from the six columns of --text or the five of Go's -top.
using Figures = std::map<std::string, std::pair<std::string, std::string>>;
Figures FiguresOf(const std::string& table);

// Whether $TALLY_PEERS has that path. Warns if not.
bool HasPeer(const std::string& path);

// 64-bit words, as in the binary CPU format.
std::string Words(const std::vector<uint64_t>& words);

}  // namespace tally::test
