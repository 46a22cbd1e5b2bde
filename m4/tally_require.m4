# Checks whose failure names the Debian package that is missing.

# TALLY_REQUIRE_HEADER(HEADER, PACKAGE)
AC_DEFUN([TALLY_REQUIRE_HEADER],
  [AC_MSG_CHECKING([for $1])
   AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <$1>]])],
     [AC_MSG_RESULT([yes])],
     [AC_MSG_RESULT([no])
      AC_MSG_ERROR([$1 is missing: install the package $2])])])

# TALLY_REQUIRE_MODULE(PREFIX, PKG-CONFIG-MODULE, PACKAGE) sets PREFIX_CFLAGS and PREFIX_LIBS.
# Some modules name an older standard, which would replace ours.
AC_DEFUN([TALLY_REQUIRE_MODULE],
  [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 is missing: install the package $3])])
   $1_CFLAGS=$(echo "$$1_CFLAGS" | $SED 's/-std=[[^ ]]*//g')])

# TALLY_REQUIRE_CXX20 adds the standard to CXX, so that every later check uses it too.
AC_DEFUN([TALLY_REQUIRE_CXX20],
  [CXX="$CXX -std=gnu++20"
   AC_MSG_CHECKING([whether $CXX compiles C++20])
   AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <span>
                                       constinit std::span<int> none;]])],
     [AC_MSG_RESULT([yes])],
     [AC_MSG_RESULT([no])
      AC_MSG_ERROR([a C++20 compiler is missing: install the package g++ (10 or later)])])])

# TALLY_REQUIRE_GLIBC sets THREAD_AND_LOADER_LIBS to what holds threads and dlsym, besides libc,
# and FORKPTY_WRAPPER to a line for the linker if libc has that function.
AC_DEFUN([TALLY_REQUIRE_GLIBC],
  [AC_MSG_CHECKING([for glibc 2.28 or later])
   TALLY_IF_GLIBC([28], [AC_MSG_RESULT([yes])],
     [AC_MSG_RESULT([no])
      AC_MSG_ERROR([the C library must be glibc 2.28 or later])])
   TALLY_IF_GLIBC([34], [FORKPTY_WRAPPER='forkpty = tallyprof_forkpty;'],
     [THREAD_AND_LOADER_LIBS='-lpthread -ldl'])
   AC_SUBST([FORKPTY_WRAPPER])
   AC_SUBST([THREAD_AND_LOADER_LIBS])])

# TALLY_IF_GLIBC(MINOR, IF-THAT-OR-LATER, IF-NOT)
AC_DEFUN([TALLY_IF_GLIBC],
  [AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <features.h>
                                       static_assert(__GLIBC_PREREQ(2, $1));]])], [$2], [$3])])

# TALLY_REQUIRE_DEMANGLER: Debian has libiberty's header in a folder, and Red Hat has not.
AC_DEFUN([TALLY_REQUIRE_DEMANGLER],
  [AC_MSG_CHECKING([for demangle.h])
   AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#if !__has_include(<libiberty/demangle.h>)
                                       #include <demangle.h>
                                       #endif]])],
     [AC_MSG_RESULT([yes])],
     [AC_MSG_RESULT([no])
      AC_MSG_ERROR([demangle.h is missing: install the package libiberty-dev, or binutils-devel])])])

# TALLY_SWITCH(NAME, DEFAULT, HELP) defines --enable-NAME or --disable-NAME and sets enable_NAME.
AC_DEFUN([TALLY_SWITCH],
  [AC_ARG_ENABLE([$1],
     [AS_HELP_STRING([--]m4_if([$2], [yes], [disable], [enable])[-$1], [$3])],
     [TALLY_YES_OR_NO([$1])], [AS_TR_SH([enable_$1])=$2])])

AC_DEFUN([TALLY_YES_OR_NO],
  [AS_CASE([$enableval], [yes | no], [],
     [AC_MSG_ERROR([--enable-$1 takes yes or no, not '$enableval'])])])

# TALLY_BIT(NAME) is shell text for 1 if the switch NAME is on, else 0.
AC_DEFUN([TALLY_BIT], [$(test "$enable_$1" = yes && echo 1 || echo 0)])
