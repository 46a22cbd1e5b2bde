// The code that another process has mapped. Each file is held open from the moment it is seen, so
// it may be in a container, or be replaced, and the process may end.
#pragma once

#include <map>
#include <memory>

#include "tools/pprof/profile/profile.h"
#include "tools/pprof/symbols/binaries.h"
#include "tools/pprof/symbols/elf_file.h"
#include "tools/tallyprof/attach/target.h"

namespace tally::launcher {

struct CodeFile {
  std::optional<pprof::Descriptor> descriptor;
  std::string path;  // That of the descriptor.
  std::unique_ptr<pprof::ElfFile> elf;
  bool is_from_memory = false;  // It has only what was loaded.
};

struct Code {
  pprof::Index mapping;  // In the profile.
  uint64_t start;
  uint64_t limit;
  uint64_t offset;
  const CodeFile* file;  // Null if there is none that can be read.
  uint64_t bias;
};

class CodeMap {
 public:
  // Adds to the profile's mappings. Fails if the process's cannot be read.
  CodeMap(const Target& target, pprof::Profile& profile);

  // Whether anything has changed.
  bool Refresh();

  const std::map<uint64_t, Code>& by_limit() const { return by_limit_; }
  const Code* Find(uint64_t address) const;

  // The file's bytes from there on; empty if there are none.
  std::string_view BytesAt(uint64_t address) const;

  // It refers to this object.
  std::unique_ptr<pprof::Binaries> MakeBinaries() const;

 private:
  struct Line;
  Code Add(const Line& line, const std::vector<Line>& all);
  CodeFile OpenFile(const Line& line, const std::vector<Line>& all) const;
  std::string ImageInMemory(const Line& line, const std::vector<Line>& all) const;

  const Target& target_;
  pprof::Profile& profile_;
  const std::optional<pprof::Descriptor> root_;
  std::map<std::string, CodeFile> files_;  // By device, inode and name.
  std::map<std::string, Code> known_;      // By the line of the map, also those that have gone.
  std::map<uint64_t, Code> by_limit_;
};

}  // namespace tally::launcher
