// Gives each new block a note, for as long as the heap profiler or the leak checker needs that.
#pragma once

#include "lib/heap/note.h"

namespace tally::heap {

// Whether blocks go into the ledger while it is open.
void CountBlocks(bool wanted);

// Starts or stops recording, after the ledger has been opened or closed.
void UpdateRecording();

// Takes every block out of the ledger's care, before that is opened again.
void ForgetCountedBlocks();

// Records for the rest of the process's life, with what `annotate` adds to each note. Freed blocks
// are wiped from now on, so that no old pointer turns up in a new block.
using Annotator = Note (*)(Note note, const alloc::Allocation& allocation);
void RecordForLeakChecks(Annotator annotate);

// The number of calls for which there was no memory to make a record.
uint64_t UnrecordedCalls();
void CountUnrecordedCall();

}  // namespace tally::heap
