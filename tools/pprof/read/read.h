// Reads a profile in any format. The result is not yet symbolized.
#pragma once

#include <string>
#include <string_view>

#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

// Tells the format from the content, which may be gzipped. Errors begin with `name`.
Profile ReadProfile(std::string_view bytes, std::string_view name);

// As ReadProfile. A profile that does not say when it was taken gets the time of its file.
Profile ReadProfileFile(const std::string& path);

struct FileFormat {
  std::string_view name;
  bool (*matches)(std::string_view bytes);
  Profile (*read)(std::string_view bytes);  // Throws Error for whatever it cannot read.
};

// The format of uncompressed bytes, or null.
const FileFormat* FindFormat(std::string_view bytes);
// The same among the text formats that hold return addresses, which --raw may wrap.
const FileFormat* FindAddressText(std::string_view bytes);

bool IsLegacyCpu(std::string_view bytes);
Profile ReadLegacyCpu(std::string_view bytes);
bool IsRaw(std::string_view bytes);
Profile ReadRaw(std::string_view bytes);
bool IsHeapText(std::string_view bytes);
Profile ReadHeapText(std::string_view bytes);
bool IsJemallocDump(std::string_view bytes);
Profile ReadJemallocDump(std::string_view bytes);
bool IsContentionText(std::string_view bytes);
Profile ReadContentionText(std::string_view bytes);
bool IsCollapsed(std::string_view bytes);
Profile ReadCollapsed(std::string_view bytes);
bool IsProto(std::string_view bytes);
Profile ReadProto(std::string_view bytes);

}  // namespace tally::pprof
