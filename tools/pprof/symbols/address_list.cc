#include "tools/pprof/symbols/address_list.h"

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/read/maps.h"
#include "tools/pprof/symbols/symbolizer.h"

namespace tally::pprof {

std::string NameAddresses(std::string_view input, const std::string& program, Binaries& binaries,
                          bool with_lines) {
  Profile profile;
  AddressTable table(profile);
  for (std::string_view rest = input; !rest.empty();) {
    const std::string_view line = Trim(TakeLine(rest));
    if (!line.starts_with("0x")) continue;
    const Index location = table.LocationOf(ParseHex(line).value_or(0));
    profile.AddSample({&location, 1}, {});
  }
  table.ReadMaps(input);
  Symbolize(profile, binaries, {.program = program, .lines = with_lines});
  std::string out;
  for (const Index location : profile.stacks) {
    // gperftools sends return addresses as they are, so what is inlined there may be the next call.
    const std::vector<Line>& lines = profile.locations[location].lines;
    const Line& line = with_lines ? lines.front() : lines.back();
    const std::string& name = profile.functions[line.function].name;
    out += IsAddressName(name) ? "??" : Printable(name);
    if (with_lines && line.line != 0) {
      out += fmt::format(" {}:{}", Printable(profile.files[line.file]), line.line);
    }
    out += '\n';
  }
  return out;
}

}  // namespace tally::pprof
