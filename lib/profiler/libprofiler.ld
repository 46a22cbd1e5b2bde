/* Installed as libprofiler.a: takes the profiler from the archive even if the program names none of
   its symbols. The hooks are named since glibc has empty ones.
*/
EXTERN(ProfilerStart __cyg_profile_func_enter)
/* For -static: the members of libc.a with the functions that our wrappers call. Each is named
   by a symbol that we do not use, since that would no longer be weak. */
EXTERN(_thread_db_sizeof_pthread __execvpex __libc_longjmp __sigwait)
GROUP(libprofiler_objects.a)
