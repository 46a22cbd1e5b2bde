# Which parts are built, and the summary that says so.

# TALLY_CHOOSE_PARTS defines the switches, and a conditional for each part.
AC_DEFUN([TALLY_CHOOSE_PARTS],
  [TALLY_SWITCH([minimal], [no], [build only libtcmalloc_minimal, and what is enabled by name])
   AS_IF([test "$enable_minimal" = yes], [tally_default=no], [tally_default=yes])
   TALLY_PART([cpu-profiler], [$tally_default], [leave out libprofiler])
   TALLY_PART([heap-checker], [$tally_default], [leave out the leak checker])
   TALLY_PART([heap-profiler], [$tally_default],
     [with --disable-heap-checker, leave out libtcmalloc])
   TALLY_PART([debugalloc], [yes], [leave out the debug libraries])
   TALLY_PART([tools], [$tally_default], [leave out both programs, and their dependencies])
   TALLY_PART([pprof], [$enable_tools], [the same, since the launcher needs pprof])

   # The leak checker is built on the heap profiler.
   AS_IF([test "$enable_heap_checker" = yes], [enable_heap_profiler=yes])
   AS_CASE([$enable_pprof,$enable_shared,$enable_cpu_profiler$enable_heap_profiler],
     [yes,yes,*yes*], [tally_default=yes], [tally_default=no])
   TALLY_PART([launcher], [$tally_default], [leave out the program tallyprof])
   AS_IF([test "$enable_launcher,$tally_default" = yes,no],
     [AC_MSG_ERROR([the launcher needs pprof, and a profiler in a shared library])])

   AM_CONDITIONAL([CPU_PROFILER], [test "$enable_cpu_profiler" = yes])
   AM_CONDITIONAL([HEAP_PROFILER], [test "$enable_heap_profiler" = yes])
   AM_CONDITIONAL([HEAP_CHECKER], [test "$enable_heap_checker" = yes])
   AM_CONDITIONAL([DEBUGALLOC], [test "$enable_debugalloc" = yes])
   AM_CONDITIONAL([PPROF], [test "$enable_pprof" = yes])
   AM_CONDITIONAL([LAUNCHER], [test "$enable_launcher" = yes])
   AM_CONDITIONAL([ANY_PROFILER], [test "$enable_cpu_profiler$enable_heap_profiler" != nono])
   AM_CONDITIONAL([ALL_PARTS],
     [test "$enable_cpu_profiler$enable_heap_checker$enable_debugalloc$enable_launcher" = yesyesyesyes])])

# TALLY_PART(NAME, DEFAULT, HELP) is a switch whose default is shell text, shown as --disable-NAME.
AC_DEFUN([TALLY_PART],
  [AC_ARG_ENABLE([$1], [AS_HELP_STRING([--disable-$1], [$3])],
     [TALLY_YES_OR_NO([$1])], [AS_TR_SH([enable_$1])=$2])])

# TALLY_ACCEPT_OLD_SWITCHES takes those of gperftools that choose nothing here, so that its build
# recipes work unchanged.
AC_DEFUN([TALLY_ACCEPT_OLD_SWITCHES],
  [tally_ignored=
   m4_foreach_w([name],
     [stacktrace-via-backtrace libgcc-unwinder-by-default sized-delete dynamic-sized-delete-support
      emergency-malloc large-alloc-report aggressive-decommit-by-default hidden-visibility
      deprecated-pprof],
     [AC_ARG_ENABLE(name, [], [tally_ignored="$tally_ignored name"])])
   m4_foreach_w([name], [tcmalloc-pagesize tcmalloc-alignment],
     [AC_ARG_WITH(name, [], [tally_ignored="$tally_ignored name"])])])

AC_DEFUN([TALLY_SUMMARY],
  [tally_walks="call-frame information"
   AS_IF([test "$enable_frame_pointers" = yes], [tally_walks="$tally_walks, frame pointers"])
   AS_IF([test "$enable_libunwind" = yes], [tally_walks="$tally_walks, libunwind"])
   AC_MSG_RESULT([
$PACKAGE_STRING will be built with
  prefix             $prefix
  compiler           $CXX $CXXFLAGS
  shared libraries   $enable_shared
  static libraries   $enable_static
  allocator          yes
  debug allocator    $enable_debugalloc
  CPU profiler       $enable_cpu_profiler
  heap profiler      $enable_heap_profiler
  leak checker       $enable_heap_checker
  pprof              $enable_pprof
  launcher           $enable_launcher
  compiler plugins  ${tally_plugins:- none}
  stack walks        $tally_walks])
   AS_IF([test -n "$tally_ignored"],
     [AC_MSG_RESULT([These switches have no effect (see doc/install.md):$tally_ignored])])])
