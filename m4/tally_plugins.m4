# The compilers that get a plugin.

# TALLY_FIND_PLUGINS sets two lists of words:
#   PLUGIN_HEADERS    PLUGIN=FOLDER, for each plugin to build
#   PLUGIN_COMMANDS   COMMAND=PLUGIN, for each compiler that one fits
AC_DEFUN([TALLY_FIND_PLUGINS],
  [AC_ARG_WITH([plugins],
     [AS_HELP_STRING([--with-plugins=COMMANDS],
        [build plugins only for these gcc and llvm-config commands, or with "no" for none])],
     [], [with_plugins=yes])
   AS_CASE([$enable_cpu_profiler,$cross_compiling,$with_plugins],
     [no,* | *,no | *,yes,yes], [tally_commands=],
     [*,yes], [tally_commands=$(IFS=:; for tally_folder in $PATH; do ls "$tally_folder" 2>/dev/null; done |
        grep -E '^((x86_64|aarch64)-[[-a-z0-9_]]*-)?gcc(-[[0-9]]+)?$|^llvm-config(-[[0-9]]+)?$' | sort -u)],
     [tally_commands=$(echo "$with_plugins" | tr , ' ')])
   for tally_command in $tally_commands; do
     AC_MSG_CHECKING([for the plugin headers of $tally_command])
     tally_plugin=
     AS_CASE([$tally_command], [*llvm-config*], [TALLY_TRY_LLVM], [TALLY_TRY_GCC])
     AC_MSG_RESULT([${tally_plugin:-no}])
     AS_IF([test -z "$tally_plugin"],
       [test "$with_plugins" = yes && continue
        AC_MSG_ERROR([$tally_command needs GCC 10 or LLVM 14 or later, and the package gcc-N-plugin-dev or llvm-N-dev])])
     AS_CASE([" $PLUGIN_HEADERS"], [*" $tally_plugin="*], [],
       [PLUGIN_HEADERS="$PLUGIN_HEADERS $tally_plugin=$tally_folder"
        tally_plugins="$tally_plugins $tally_plugin"])
     for tally_name in $tally_names; do
       AS_CASE([" $PLUGIN_COMMANDS"], [*" $tally_name="*], [],
         [PLUGIN_COMMANDS="$PLUGIN_COMMANDS $tally_name=$tally_plugin"])
     done
   done
   AC_SUBST([PLUGIN_HEADERS])
   AC_SUBST([PLUGIN_COMMANDS])])

# Each of these two sets tally_plugin, tally_folder and tally_names if it finds what it needs.
AC_DEFUN([TALLY_TRY_GCC],
  [tally_folder=$($tally_command -print-file-name=plugin 2>/dev/null)/include
   tally_version=$($tally_command -dumpfullversion 2>/dev/null)
   tally_cpu=$($tally_command -dumpmachine 2>/dev/null | $SED 's/-.*//')
   tally_names=${tally_command##*/}
   AS_CASE([$tally_cpu-$tally_version], [x86_64-[[1-9][0-9]].* | aarch64-[[1-9][0-9]].*],
     [AS_IF([test -f "$tally_folder/gcc-plugin.h" &&
             echo '@%:@include <gcc-plugin.h>' |
               $CXX $CPPFLAGS -I "$tally_folder" -idirafter "$srcdir/tools/plugins/gcc/missing" \
                 -E -x c++ - >/dev/null 2>&AS_MESSAGE_LOG_FD],
        [tally_plugin=gcc-$tally_version-$tally_cpu])])])

AC_DEFUN([TALLY_TRY_LLVM],
  [tally_folder=$($tally_command --includedir 2>/dev/null)
   tally_version=$($tally_command --version 2>/dev/null | $SED 's/\..*//')
   tally_names=clang-$tally_version
   AS_CASE([$(clang -dumpversion 2>/dev/null)], [$tally_version.*], [tally_names="clang $tally_names"])
   AS_IF([test -f "$tally_folder/llvm/Passes/PassBuilder.h" && test "$tally_version" -ge 14],
     [tally_plugin=llvm-$tally_version])])
