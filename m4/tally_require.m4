# Checks whose failure names the Debian package that is missing.

# TALLY_REQUIRE_HEADER(HEADER, PACKAGE)
AC_DEFUN([TALLY_REQUIRE_HEADER],
  [AC_MSG_CHECKING([for $1])
   AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <$1>]])],
     [AC_MSG_RESULT([yes])],
     [AC_MSG_RESULT([no])
      AC_MSG_ERROR([$1 is missing: install the package $2])])])

# TALLY_REQUIRE_MODULE(PREFIX, PKG-CONFIG-MODULE, PACKAGE) sets PREFIX_CFLAGS and PREFIX_LIBS.
AC_DEFUN([TALLY_REQUIRE_MODULE],
  [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 is missing: install the package $3])])])

# TALLY_REQUIRE_CXX20 adds the standard to CXX, so that every later check uses it too.
AC_DEFUN([TALLY_REQUIRE_CXX20],
  [CXX="$CXX -std=gnu++20"
   AC_MSG_CHECKING([whether $CXX compiles C++20])
   AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <span>
                                       constinit std::span<int> none;]])],
     [AC_MSG_RESULT([yes])],
     [AC_MSG_RESULT([no])
      AC_MSG_ERROR([a C++20 compiler is missing: install the package g++ (11 or later)])])])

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
