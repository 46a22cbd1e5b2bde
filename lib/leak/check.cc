#include "lib/leak/check.h"

#include <sys/auxv.h>

#include <algorithm>
#include <cstdio>

#include "lib/alloc/core.h"
#include "lib/base/memory_reserve.h"
#include "lib/base/modules.h"
#include "lib/base/spare_stack.h"
#include "lib/heap/recorder.h"
#include "lib/leak/roots.h"

namespace tally::leak {
namespace {

using heap::Note;

// The loader and these libraries keep pointers where, or in a form that, no scan finds.
bool IsExempt(const Module& module) {
  if (module.start == getauxval(AT_BASE)) return true;
  const std::string_view path = module.path;
  std::string_view name = path.substr(path.rfind('/') + 1);
  name = name.substr(0, name.find_first_of(".-"));
  return name == "libdl" || name == "libcrypto" || name == "libjvm" || name == "libzip";
}

class Search {
 public:
  Search(const Query& query, Findings& findings) : query_(query), findings_(findings) {}

  // On a spare stack: the checker's frames fill with pointers to leaked blocks, and would leave
  // them on the program's for a later check to find.
  void Run(const SignalsBlocked& blocked) {
    constexpr size_t kAbove = 1024;  // More than the frames above this one take.
    const uintptr_t top = cpu::Here().sp;
    own_memory_.Push({top - (kSpareStackBytes - kAbove), top});
    const Problem problem = world_.Stop([this] { WhileStopped(); }, blocked);
    if (!problem.empty()) findings_.problem = problem;
  }

 private:
  [[gnu::noinline]] void WhileStopped() {
    memory_reserve::List(own_memory_);  // The check's lists may come to lie there.
    const MemoryMap map;
    if (!map.ok()) {
      findings_.problem = kNoProc;
      return;
    }
    Mark(map);
    heap::ForEachNotedBlock([&](const alloc::Block& block) { Sweep(block); });
  }

  void Mark(const MemoryMap& map) {
    Marker marker(query_.rules, map);
    findings_.problem =
        MarkFromRoots(marker, query_.rules, map, world_, query_.caller, own_memory_);
    const bool any_unreached = MarkFromExcused(marker);
    if (any_unreached && !query_.forgives_reachable) {
      heap::ForEachNotedBlock([&](const alloc::Block& block) {
        const Note note = Note::Load(block.note);
        if (IsLeak(note) && !note.HasAny(Note::kIndirect)) marker.FromLeak(block);
      });
    }
    if (marker.failed() || own_memory_.failed()) findings_.problem = kNoMemory;
  }

  // False if every block is known to be reached.
  bool MarkFromExcused(Marker& marker) {
    // These buffers stay until the very end, whatever the program does.
    for (const FILE* stream : {stdin, stdout, stderr}) {
      if (stream == nullptr || alloc::IsInHeap(stream) || query_.rules.globals_are_roots) continue;
      marker.FromRegister(reinterpret_cast<uintptr_t>(stream->_IO_buf_base));
    }
    bool any_unreached = false;
    MappedVector<Range> exempt;
    for (const Module* module = FirstModule(); module != nullptr; module = module->next) {
      const uintptr_t shift = module->stable_shift;
      if (IsExempt(*module)) exempt.Push({module->start + shift, module->end + shift});
    }
    if (exempt.failed()) findings_.problem = kNoMemory;
    heap::ForEachNotedBlock([&](const alloc::Block& block) {
      const Note note = Note::Load(block.note);
      if (!note || note.HasAny(Note::kReached)) return;
      const uintptr_t caller = heap::FindStack(note.stack())->own_frames()[0];
      if (note.HasAny(Note::kIgnored | Note::kForgiven) ||
          std::ranges::any_of(exempt, [&](const Range& code) { return code.Contains(caller); })) {
        marker.FromBlock(block);
      } else {
        any_unreached = true;
      }
    });
    return any_unreached;
  }

  bool IsLeak(Note note) const {
    return note && !note.HasAny(Note::kReached) &&
           (query_.since == nullptr || query_.since->Includes(note));
  }

  void Sweep(const alloc::Block& block) {
    Note note = Note::Load(block.note);
    if (!note) return;
    const std::span contents = note.Contents(block);
    const auto counts = heap::Counts::Live(1, std::ssize(contents));
    if (note.HasAny(Note::kReached)) {
      findings_.reachable += counts;
      if (query_.forgives_reachable) note = note.With(Note::kForgiven);
    } else if (IsLeak(note) && !query_.forgives_reachable) {
      findings_.leaked += counts;
      heap::Counts* sum =
          findings_.by_origin.FindOrAdd({note.stack(), note.HasAny(Note::kIndirect)});
      if (sum != nullptr) *sum += counts;
      if (sum == nullptr) findings_.problem = kNoMemory;
      if (settings.identifies_leaks || findings_.leaks.size() < Findings::kMostListed) {
        findings_.leaks.Push(
            {~reinterpret_cast<uintptr_t>(contents.data()), contents.size(), note.stack()});
      }
    }
    note.Without(Note::kReached | Note::kIndirect).Store(block.note);
  }

  const Query& query_;
  Findings& findings_;
  World world_;
  MappedVector<Range> own_memory_;
};

// Under the allocator's lock.
constinit struct {
  Search* search;
  const SignalsBlocked* blocked;
} current = {};

}  // namespace

Findings::Findings(const Query& query) {
  const KeepErrno keep_errno;
  if (heap::UnrecordedCalls() != 0) {
    problem = "there was no memory to record some allocations";
    return;
  }
  FirstModule();  // Its first call takes a lock, which a stopped thread might hold.

  // In this order, so that a thread which waits for its turn can be stopped.
  alloc::LockAllocator();
  {
    const SignalsBlocked blocked;
    Search search(query, *this);
    current = {&search, &blocked};
    RunOnSpareStack([] { current.search->Run(*current.blocked); });
    current = {};
  }
  alloc::UnlockAllocator();
}

}  // namespace tally::leak
