#include "tools/pprof/read/read.h"

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/gzip.h"
#include "tools/pprof/base/strings.h"

namespace tally::pprof {
namespace {

Profile ReadUncompressed(std::string_view bytes) {
  if (bytes.empty()) {
    Fail("the file is empty: the program may still be running, or was killed before it wrote it");
  }
  if (bytes.starts_with("\177ELF")) {
    Fail("this is a program, not a profile: the order is `pprof [options] PROGRAM PROFILE`");
  }
  if (IsLegacyCpu(bytes)) return ReadLegacyCpu(bytes);
  Consume(bytes, kByteOrderMark);
  if (IsHeapText(bytes)) return ReadHeapText(bytes);
  if (IsRaw(bytes)) return ReadRaw(bytes);
  if (IsProto(bytes)) return ReadProto(bytes);
  Fail("not a profile: expected gperftools' CPU or heap format, or profile.proto");
}

}  // namespace

Profile ReadProfile(std::string_view bytes, std::string_view name) {
  try {
    Profile profile = IsGzip(bytes) ? ReadUncompressed(Gunzip(bytes)) : ReadUncompressed(bytes);
    profile.CheckLimits();
    return profile;
  } catch (const Error& error) {
    Fail("{}: {}", name, error.what());
  }
}

}  // namespace tally::pprof
