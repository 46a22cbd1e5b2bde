# TALLY_WITHOUT_VECTORS: the flags for code that must leave the vector registers alone.
# On x86-64, Clang refuses the standard headers without the x87, and GCC 10 without SSE.
AC_DEFUN([TALLY_WITHOUT_VECTORS],
  [WITHOUT_VECTORS=-mgeneral-regs-only
   AS_IF([test "$host_cpu" = x86_64],
     [WITHOUT_VECTORS="-mno-sse -mno-mmx"
      tally_flags=$CXXFLAGS
      CXXFLAGS="$CXXFLAGS -O2 $WITHOUT_VECTORS"
      AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <cstdlib>]])], [],
        [WITHOUT_VECTORS="-mno-mmx -mno-avx -fno-tree-vectorize"
         for tally_number in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do
           WITHOUT_VECTORS="$WITHOUT_VECTORS -ffixed-xmm$tally_number"
         done])
      CXXFLAGS=$tally_flags])
   AC_SUBST([WITHOUT_VECTORS])])
