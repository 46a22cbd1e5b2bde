// Addresses for members of libstdc++'s templates that have none.
//
// The headers declare these templates as instantiated in the library, which does not have these
// members, since they are always inlined. Clang up to 21 still passes their addresses to the hooks,
// and the program would not link. Nothing calls them: a symbol only gives pprof the name.
#include "lib/base/api.h"

#define TALLY_MEMBER(symbol) \
  extern "C" TALLY_API __attribute__((weak)) void symbol() { __builtin_trap(); }

// For char and for wchar_t.
#define TALLY_MEMBERS(c)                                                                      \
  TALLY_MEMBER(_ZNSaI##c##E8allocateEm)                                                       \
  TALLY_MEMBER(_ZNSaI##c##E10deallocateEP##c##m)                                              \
  TALLY_MEMBER(                                                                               \
      _ZNSt7__cxx1112basic_stringI##c##St11char_traitsI##c##ESaI##c##EE17_M_use_local_dataEv) \
  TALLY_MEMBER(                                                                               \
      _ZNSt7__cxx1112basic_stringI##c##St11char_traitsI##c##ESaI##c##EE17_M_init_local_bufEv) \
  TALLY_MEMBER(_ZNKSt13basic_filebufI##c##St11char_traitsI##c##EE13native_handleEv)           \
  TALLY_MEMBER(_ZNKSt13basic_fstreamI##c##St11char_traitsI##c##EE13native_handleEv)           \
  TALLY_MEMBER(_ZNKSt14basic_ifstreamI##c##St11char_traitsI##c##EE13native_handleEv)          \
  TALLY_MEMBER(_ZNKSt14basic_ofstreamI##c##St11char_traitsI##c##EE13native_handleEv)

TALLY_MEMBERS(c)
TALLY_MEMBERS(w)

// operator<<(const volatile void*) of ostream and wostream.
TALLY_MEMBER(_ZNSolsEPVKv)
TALLY_MEMBER(_ZNSt13basic_ostreamIwSt11char_traitsIwEElsEPVKv)
