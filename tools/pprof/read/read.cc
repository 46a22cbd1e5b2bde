#include "tools/pprof/read/read.h"

#include <sys/stat.h>

#include <algorithm>
#include <span>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/gzip.h"
#include "tools/pprof/base/strings.h"

namespace tally::pprof {
namespace {

constexpr FileFormat kAddressTexts[] = {{"heap", IsHeapText, ReadHeapText},
                                        {"jemalloc", IsJemallocDump, ReadJemallocDump},
                                        {"contention", IsContentionText, ReadContentionText}};
// The last two have no header, so they come after all others.
constexpr FileFormat kOtherFormats[] = {{"cpu", IsLegacyCpu, ReadLegacyCpu},
                                        {"raw", IsRaw, ReadRaw},
                                        {"collapsed", IsCollapsed, ReadCollapsed},
                                        {"proto", IsProto, ReadProto}};

const FileFormat* FindAmong(std::span<const FileFormat> formats, std::string_view bytes) {
  const auto found =
      std::ranges::find_if(formats, [&](const FileFormat& each) { return each.matches(bytes); });
  return found != formats.end() ? &*found : nullptr;
}

Profile ReadUncompressed(std::string_view bytes) {
  if (bytes.empty()) {
    Fail("the file is empty: the program may still be running, or was killed before it wrote it");
  }
  if (bytes.starts_with("\177ELF")) {
    Fail("this is a program, not a profile: the order is `pprof [options] PROGRAM PROFILE`");
  }
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    Fail("the file is in UTF-16, as PowerShell's `>` writes it: save its bytes as they are");
  }
  Consume(bytes, kByteOrderMark);
  if (const FileFormat* format = FindFormat(bytes)) return format->read(bytes);
  Fail(
      "not a profile: expected profile.proto, one of gperftools' formats, a jemalloc heap dump or "
      "collapsed stacks");
}

}  // namespace

const FileFormat* FindAddressText(std::string_view bytes) {
  return FindAmong(kAddressTexts, bytes);
}

const FileFormat* FindFormat(std::string_view bytes) {
  const FileFormat* format = FindAddressText(bytes);
  return format != nullptr ? format : FindAmong(kOtherFormats, bytes);
}

Profile ReadProfile(std::string_view bytes, std::string_view name) {
  try {
    Profile profile = IsGzip(bytes) ? ReadUncompressed(Gunzip(bytes)) : ReadUncompressed(bytes);
    profile.CheckLimits();
    return profile;
  } catch (const Error& error) {
    Fail("{}: {}", name, error.what());
  }
}

Profile ReadProfileFile(const std::string& path) {
  Profile profile = ReadProfile(ReadFile(path), path);
  if (struct stat status{}; profile.time_nanos == 0 && stat(path.c_str(), &status) == 0) {
    const uint64_t seconds = status.st_mtim.tv_sec;
    profile.time_nanos = static_cast<int64_t>(seconds * 1'000'000'000 + status.st_mtim.tv_nsec);
  }
  return profile;
}

}  // namespace tally::pprof
