// Keeps the libraries' own calls of the C library away from a sanitizer, which replaces these
// functions. It would check our memory, whose locks and state it does not know, and it cannot be
// entered from a signal handler that it has not deferred.
//
// The build includes this before every file that a handler may run. The assembler does the
// renaming, so that it also holds for the calls that the compiler makes up.
#pragma once

// Their arguments and results are all integers or pointers.
// clang-format off
#define TALLY_FOR_EACH_DIRECT_CALL(X)                                                      \
  X(bcmp) X(memchr) X(memcmp) X(memcpy) X(memmem) X(memmove) X(memset) X(strcmp) X(strlen) \
  X(strncasecmp) X(sigaddset) X(sigdelset) X(sigemptyset) X(sigfillset) X(kill) X(raise)   \
  X(clock_getres) X(clock_gettime) X(getcontext) X(makecontext) X(swapcontext) X(prctl)    \
  X(pthread_setname_np) X(fstat) X(lstat) X(stat) X(readlink) X(unlink) X(poll) X(socket)  \
  X(connect) X(getsockopt) X(recv) X(send)
// clang-format on

#ifndef TALLY_DEFINES_DIRECT_CALLS
#define TALLY_RENAME(name) asm(#name " = tally_direct_" #name);
TALLY_FOR_EACH_DIRECT_CALL(TALLY_RENAME)
#undef TALLY_RENAME
#endif
