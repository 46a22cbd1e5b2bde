#include "lib/heap/sampling.h"

#include <new>
#include <string>

#include "lib/alloc/core.h"
#include "lib/alloc/extension.h"
#include "lib/base/arena.h"
#include "lib/base/system.h"
#include "lib/heap/note.h"
#include "lib/heap/profile_text.h"

namespace tally::heap {
namespace {

struct Growth {
  StackId stack;
  size_t bytes;
  const Growth* earlier;
};

constinit std::atomic<const Growth*> latest_growth = nullptr;
constinit std::atomic<uint64_t> unrecorded_samples = 0;

void RecordGrowth(size_t bytes, const void* caller) {
  const KeepErrno keep_errno;
  const Stack* stack = UnwindAside(caller);  // No tool is on, so any stack must do.
  Growth* growth = stack != nullptr ? NewForever<Growth>(stack->id, bytes, nullptr) : nullptr;
  if (growth == nullptr) return;
  while (!latest_growth.compare_exchange_weak(growth->earlier, growth)) continue;
}

void RecordSample(const alloc::Block& block, const alloc::Allocation& allocation) {
  const Stack* stack = block.sample_note != nullptr ? UnwindFrom(allocation.caller) : nullptr;
  if (stack != nullptr) {
    Note(block, allocation, stack->id).Store(block.sample_note);
  } else {
    ++unrecorded_samples;
  }
}

void ForgetSample(const alloc::Block& block, const void*) { Note::Erase(block.sample_note); }

constexpr alloc::Observer kSampleObserver = {RecordSample, ForgetSample};

void Append(std::string& out, std::string_view tag, Contents& contents) {
  Buffer text;
  if (!AppendProfile(text, tag, contents)) throw std::bad_alloc();
  out.append(text.view());
}

class SamplingExtension : public alloc::Extension {
 public:
  // A row for each sample, since readers scale a row by the mean size of its blocks.
  void GetHeapSample(MallocExtensionWriter* writer) override {
    const size_t gap = alloc::SampleGap();
    Contents sample;
    sample.has_sizes = true;
    sample.unrecorded = unrecorded_samples;
    if (gap == 0) {
      writer->append(
          "%warn Heap sampling is off, so this profile is empty.\n"
          "%warn Set TCMALLOC_SAMPLE_PARAMETER, for example to 524288, to turn it on.\n");
    } else {
      alloc::LockAllocator();
      ForEachNotedBlock([&](const alloc::Block& block) {
        if (const Note note = Note::Load(block.sample_note)) {
          sample.rows.Push({note.stack(), Counts::Live(1, std::ssize(note.Contents(block)))});
        }
      });
      alloc::UnlockAllocator();
    }
    Append(*writer, (FixedText<32>() << "heap_v2/" << gap).view(), sample);
  }

  void GetHeapGrowthStacks(MallocExtensionWriter* writer) override {
    Contents all;
    for (const Growth* growth = latest_growth; growth != nullptr; growth = growth->earlier) {
      all.rows.Push({growth->stack, Counts::Live(1, static_cast<int64_t>(growth->bytes))});
    }
    Append(*writer, "growth", all);
  }
};

constinit alloc::Immortal<SamplingExtension> extension;

}  // namespace

void InitializeSampling() {
  alloc::SetSampleObserver(&kSampleObserver);
  alloc::SetGrowthObserver(RecordGrowth);
  MallocExtension::Register(&extension.object);
}

}  // namespace tally::heap
