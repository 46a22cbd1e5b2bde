#include "lib/format/mappings.h"

namespace tally {

void AppendBuildId(Buffer& out, const Module& module) {
  for (const char byte : module.build_id) out << Hex{static_cast<uint8_t>(byte), 2};
}

void AppendMappingLines(Buffer& out) {
  ForEachMapping([&](const Mapping& mapping) {
    out << Hex{mapping.start, 8} << '-' << Hex{mapping.end, 8} << " r-xp "
        << Hex{mapping.file_offset, 8} << " 00:00 0           " << mapping.module.path << '\n';
  });
  out << "# " << kVersionNote << '\n';
  ForEachMapping([&](const Mapping& mapping) {
    if (mapping.module.build_id.empty()) return;
    out << "# build_id " << Hex{mapping.start} << ' ';
    AppendBuildId(out, mapping.module);
    out << '\n';
  });
}

}  // namespace tally
