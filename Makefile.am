# Each folder lists its own files in a build.am; this file holds what they share.
ACLOCAL_AMFLAGS = -I m4

AR_FLAGS = cr
ARFLAGS = cr

AM_CPPFLAGS = -I$(top_srcdir) -I$(top_srcdir)/lib/include
WARNINGS = -Wall -Wextra
if WERROR
WARNINGS += -Werror
endif

bin_PROGRAMS =
check_PROGRAMS =
check_LIBRARIES =
lib_LTLIBRARIES =
noinst_LIBRARIES =
noinst_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
TESTS =
EXTRA_DIST = autogen.sh doc tools/bench

include lib/build.am
include tools/pprof/build.am
include tests/build.am
