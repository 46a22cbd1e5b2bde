// The program's own hooks, set through malloc_hook_c.h.
#pragma once

#include <atomic>
#include <cstddef>

namespace tally::alloc {

inline constinit std::atomic<int> hook_count = 0;
inline bool HasHooks() { return hook_count.load(std::memory_order_relaxed) != 0; }

void CallNewHooks(const void* pointer, size_t size, const void* caller);
void CallDeleteHooks(const void* pointer, const void* caller);

}  // namespace tally::alloc
