// Gives the functions that a compiler has made of parts of another that one's identity.
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/symbols/code_references.h"
#include "tools/pprof/symbols/module.h"

namespace tally::pprof {
namespace {

// `#pragma omp declare simd` makes variants of f such as _ZGVdN4v_f. Returns f, or nothing.
std::string_view ScalarOf(std::string_view symbol) {
  if (!Consume(symbol, "_ZGV")) return {};
  TakeUntil(symbol, '_');
  return symbol;
}

CodePart PartOf(std::string_view symbol) {
  if (RegionOwner(symbol)) return CodePart::kRegion;
  return CoroutineOf(symbol).empty() ? CodePart::kNone : CodePart::kResumption;
}

// A region that is inlined lies in the function that it was made of.
void DropInlinedRegions(std::vector<SourceFrame>& frames) {
  for (auto frame = frames.end() - 1; frame != frames.begin();) {
    if (!(--frame)->function->is_region) continue;
    frame->function = frame[1].function;
    frames.erase(frame + 1);
  }
}

}  // namespace

void Module::NameParts(SourceFrames& found, const Symbol* symbol) {
  std::vector<SourceFrame>& frames = found.frames;
  DropInlinedRegions(frames);
  for (SourceFrame& frame : frames) {
    const std::string_view coroutine = frame.function->coroutine;
    const Symbol* start = coroutine.empty() ? nullptr : symbols_->FindByName(coroutine);
    if (start != nullptr) frame.function = FunctionAt(*start);
  }
  if (symbol == nullptr) return;
  const std::string_view name = symbol->name;
  if (const CodePart part = PartOf(name); part != CodePart::kNone) {
    const SourceFunction* owner = OwnerOf(*symbol);
    if (owner == nullptr) return;
    frames.back().function = owner;
    found.part = part;
  } else if (const std::string_view scalar = ScalarOf(name); !scalar.empty()) {
    if (const Symbol* start = symbols_->FindByName(scalar))
      frames.back().function = FunctionAt(*start);
  }
}

// Null if nothing tells.
const SourceFunction* Module::OwnerOf(const Symbol& part) {
  const auto [entry, is_new] = owners_.try_emplace(&part);
  const SourceFunction*& owner = entry->second;
  if (!is_new) return owner;
  const std::optional<std::string_view> around = RegionOwner(part.name);
  if (around && debug_info_ && CoroutineOf(part.name).empty()) {
    owner = debug_info_->FindEnclosing(part.range.begin);
    if (owner != nullptr) return owner;
  }
  if (around && around->empty()) return owner = FindStarterByLine(part);
  const Symbol* start = symbols_->FindByName(WithoutCloneSuffix(part.name));
  if (start != nullptr && (start->source == nullptr || start->source == part.source)) {
    return owner = FunctionAt(*start);
  }
  // The owner is always inlined, or has a namesake.
  const SourceFunction* named = FunctionOf(part);
  owner = FindStarter(part, [&](const SourceFrame& frame) {
    return frame.function->names.name == named->names.name;
  });
  return owner != nullptr ? owner : owner = named;
}

// The call that starts a region has the pragma's line, as does the region.
const SourceFunction* Module::FindStarterByLine(const Symbol& region) {
  const SourceFrames own =
      debug_info_ ? debug_info_->Find(region.range.begin, Detail::kFunction) : SourceFrames();
  const auto has_its_line = [&](const SourceFrame& frame) {
    return frame.line == own.frames.back().line && *frame.file == *own.frames.back().file;
  };
  const SourceFunction* starter = own.frames.empty() ? nullptr : FindStarter(region, has_its_line);
  return starter != nullptr ? starter
                            : FindStarter(region, [](const SourceFrame&) { return true; });
}

// Searches the code that takes the part's address, or calls it. The address may be taken early,
// amid another inlined function.
const SourceFunction* Module::FindStarter(const Symbol& part,
                                          const std::function<bool(const SourceFrame&)>& fits) {
  if (!references_) {
    std::vector<AddressRange> parts;
    for (const Symbol& symbol : symbols_->all()) {
      if (PartOf(symbol.name) != CodePart::kNone) parts.push_back(symbol.range);
    }
    references_ = FindReferences(*file_, parts);
  }
  const auto reference = references_->find(part.range.begin);
  const auto code = reference != references_->end() ? CodeRange(reference->second) : std::nullopt;
  if (!code) return nullptr;
  for (uint64_t address = reference->second; address < code->end; ++address) {
    const SourceFrames here = Find(address, Detail::kLines);
    for (const SourceFrame& frame : here.frames) {
      if (fits(frame)) return frame.function;
    }
    if (!here.has_debug_data) break;
  }
  return nullptr;
}

}  // namespace tally::pprof
