// Keeps a shared library of ours in a program that names none of its symbols, under --as-needed.
//
// Every program refers to __libc_start_main, so each library exports one that calls the next. That
// keeps only the first library of a link. So the allocator and the CPU profiler each refer to a
// function of glibc's that the other defines too, and for that GNU ld keeps the second. The
// shared.lds.in files define these symbols.
#pragma once

#include "lib/base/next_symbol.h"

namespace tally {

// glibc's has seven arguments, none of which matters here.
using StartMain = int(void*, void*, void*, void*, void*, void*, void*);

inline constinit NextSymbol<StartMain> next_start_main("__libc_start_main", nullptr);

template <typename Function>
void ReferTo(Function* function) {
  asm volatile("" : : "r"(function));
}

}  // namespace tally
