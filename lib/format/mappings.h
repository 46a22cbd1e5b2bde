// The executable mappings of a profile, at stable addresses (see StableAddress).
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/memory.h"
#include "lib/base/modules.h"
#include "lib/format/notes.h"

namespace tally {

struct Mapping {
  const Module& module;
  uintptr_t start;
  uintptr_t end;
  uint64_t file_offset;
};

// Visits every module that an address has been looked up in, the program first.
template <typename Visitor>
void ForEachMapping(Visitor visit) {
  for (const Module* module = FirstModule(); module != nullptr; module = module->next) {
    if (module->repeat) continue;
    for (const auto& segment : module->segments) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
      const uintptr_t start = module->bias + module->stable_shift + segment.p_vaddr;
      visit(Mapping{*module, AlignDown(start, PageSize()),
                    AlignUp(start + segment.p_memsz, PageSize()),
                    AlignDown(segment.p_offset, PageSize())});
    }
  }
}

void AppendBuildId(Buffer& out, const Module& module);

// A line for each mapping, then the version and build id notes. In a profile, they and any further
// notes, each as "# NOTE\n", stand between kBeginNote and kEndNote.
void AppendMappingLines(Buffer& out);

}  // namespace tally
