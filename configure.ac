AC_PREREQ([2.69])
AC_INIT([tallyprof], [0.1.0])
AC_CONFIG_SRCDIR([lib/base/memory.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AM_PROG_AR
dnl Archives hold the same position-independent objects, so each source is compiled once.
LT_INIT([pic-only])
# Libtool 2.4.7 keeps only the "-L" of a compiler's own "-L DIR", which then swallows crtendS.o.
postdeps_CXX=$(echo "$postdeps_CXX" | $SED 's/ -L\( -L\)*\( \|$\)/ /g')
PKG_PROG_PKG_CONFIG
AC_LANG([C++])
TALLY_REQUIRE_CXX20

TALLY_SWITCH([frame-pointers], [no],
  [build the libraries with frame pointers and offer the frame-pointer stack walk])
TALLY_SWITCH([libunwind], [no], [offer libunwind's stack walk])
TALLY_SWITCH([werror], [no], [treat compiler warnings as errors])
TALLY_CHOOSE_PARTS
TALLY_ACCEPT_OLD_SWITCHES

# Inside the user's process.
TALLY_REQUIRE_GLIBC
TALLY_REQUIRE_HEADER([xxhash.h], [libxxhash-dev])
AS_IF([test "$enable_libunwind" = yes],
  [TALLY_REQUIRE_HEADER([libunwind.h], [libunwind-dev])])
AS_CASE([$host_cpu],
  [x86_64], [FIRST_GLIBC_VERSION=GLIBC_2.2.5],
  [aarch64], [FIRST_GLIBC_VERSION=GLIBC_2.17],
  [AC_MSG_ERROR([tallyprof runs on x86-64 and aarch64, not on $host_cpu])])
AC_SUBST([FIRST_GLIBC_VERSION])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
TALLY_WITHOUT_VECTORS
AM_CONDITIONAL([FRAME_POINTERS], [test "$enable_frame_pointers" = yes])
AC_SUBST([STACK_METHOD_DEFINES],
  ["-DTALLY_FRAME_POINTERS=TALLY_BIT([frame_pointers]) -DTALLY_LIBUNWIND=TALLY_BIT([libunwind])"])
AM_CONDITIONAL([WERROR], [test "$enable_werror" = yes])

# The tools.
AS_IF([test "$enable_pprof" = yes], [
  TALLY_REQUIRE_MODULE([LIBDW], [libdw libelf], [libdw-dev])
  TALLY_REQUIRE_MODULE([ZLIB], [zlib], [zlib1g-dev])
  TALLY_REQUIRE_HEADER([libdeflate.h], [libdeflate-dev])
  AC_SUBST([LIBDEFLATE_LIBS], [-ldeflate])  # Early releases have no .pc file.
  TALLY_REQUIRE_MODULE([LIBLZMA], [liblzma], [liblzma-dev])
  TALLY_REQUIRE_MODULE([LIBZSTD], [libzstd], [libzstd-dev])
  TALLY_REQUIRE_HEADER([elfutils/debuginfod.h], [libdebuginfod-dev])  # Loaded only when it is used.
  TALLY_REQUIRE_MODULE([RE2], [re2], [libre2-dev])
  TALLY_REQUIRE_MODULE([FMT], [fmt], [libfmt-dev])
  TALLY_REQUIRE_MODULE([LIBEDIT], [libedit], [libedit-dev])
  TALLY_REQUIRE_MODULE([LIBCURL], [libcurl], [libcurl4-openssl-dev])
  TALLY_REQUIRE_MODULE([MICROHTTPD], [libmicrohttpd], [libmicrohttpd-dev])
  TALLY_REQUIRE_HEADER([protozero/pbf_reader.hpp], [libprotozero-dev])
  TALLY_REQUIRE_DEMANGLER
  TALLY_REQUIRE_HEADER([nlohmann/json_fwd.hpp], [nlohmann-json3-dev])
])

TALLY_FIND_PLUGINS

# The tests. Catch2 3 is a library, and Catch2 2 a header alone.
PKG_CHECK_MODULES([CATCH2], [catch2 >= 3], [], [:])

AC_CONFIG_FILES([Makefile lib/alloc/shared.lds lib/profiler/shared.lds])
AC_OUTPUT
TALLY_SUMMARY
