// Address space that is set aside so that a profile can be written after the program has used up
// all the rest. It is never touched. Async-signal-safe and lock-free.
#pragma once

#include <cstddef>

#include "lib/base/mapped_vector.h"
#include "lib/base/range.h"

namespace tally::memory_reserve {

// Until the first call there is none.
void Keep();

// The reserve grows with what has been recorded: this adds to that, or takes from it.
void Cover(ptrdiff_t bytes);

// Within its scope, the calling thread's mappings draw on the reserve when the system refuses them.
class Access {
 public:
  Access();
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;
  ~Access();
};

bool HasAccess();

// Appends the addresses that it holds now.
void List(MappedVector<Range>& ranges);

// For memory.h. False outside an Access, or if nothing is left.
bool GiveUpPiece();

}  // namespace tally::memory_reserve
