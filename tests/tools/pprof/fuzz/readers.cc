// A libFuzzer target for the readers. What a reader accepts must also pass through the reports.
// FUZZ_READER=NAME keeps to the inputs that one reader gets; see the script `run`.
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "tools/pprof/base/error.h"
#include "tools/pprof/profile/merge.h"
#include "tools/pprof/read/read.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/symbols/symbolizer.h"

namespace tally::pprof {
namespace {

// Only profile.proto is customarily gzipped.
std::string_view ReaderOf(std::string_view bytes) {
  const FileFormat* format = FindFormat(bytes);
  return format != nullptr ? format->name : "proto";
}

void ReadAndReport(std::string_view bytes) {
  Profile profile = ReadProfile(bytes, "input");
  Binaries binaries({});
  Symbolize(profile, binaries, {.program = "", .use_files = false});
  Merge(profile, Profile(profile), bytes.size() % 2 == 0 ? MergeMode::kAdd : MergeMode::kCompare);
  const View view(profile, {}, ValueUse::kSamples);
  TextReport(view);
  JsonReport(view);
}

}  // namespace
}  // namespace tally::pprof

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  static const char* const wanted = std::getenv("FUZZ_READER");
  if (wanted != nullptr && tally::pprof::ReaderOf(bytes) != wanted) return 0;
  try {
    tally::pprof::ReadAndReport(bytes);
  } catch (const tally::pprof::Error&) {  // Refusing is a correct answer.
  }
  return 0;
}
