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
dist_man_MANS =
lib_LTLIBRARIES =
noinst_LIBRARIES =
noinst_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
TESTS =
EXTRA_DIST = autogen.sh doc tools/bench tools/bootstrap tools/build-deb tools/check-distros \
  tools/check-layers tools/install-packages tools/lint tools/pictures tools/tidy

INSTALL_DEFINES = -DTALLY_BINDIR='"$(bindir)"' -DTALLY_LIBDIR='"$(libdir)"' \
  -DTALLY_CPU='"$(host_cpu)"' -DTALLY_SYSTEM_LIBS='"$(THREAD_AND_LOADER_LIBS)"'

# What clang-tidy needs to parse any source, from the top of the source tree.
# Leaving out the templates that a file does not use halves its time.
.PHONY: check-unit print-lint-flags stage
print-lint-flags:
	@echo -std=gnu++20 -fdelayed-template-parsing -fsized-deallocation -I. -Ilib/include -I'$(abs_builddir)' \
	  $(STACK_METHOD_DEFINES) $(INSTALL_DEFINES) -DPACKAGE_VERSION='"$(PACKAGE_VERSION)"' \
	  -idirafter tools/plugins/gcc/missing $(foreach pair,$(PLUGIN_HEADERS),-isystem $(lastword $(subst =, ,$(pair))))

include lib/build.am
if PPROF
include tools/pprof/build.am
endif
if LAUNCHER
include tools/tallyprof/build.am
endif
if CPU_PROFILER
include tools/plugins/build.am
if PPROF
include tools/cc/build.am
endif
endif
include tools/package/build.am

if ALL_PARTS
include tests/build.am
dist-hook:
	find '$(distdir)' -name __pycache__ -prune -exec rm -rf {} +
else
check-local dist-hook:
	@echo 'Tests and releases need every part: configure again, with none left out.' >&2; exit 1
endif
