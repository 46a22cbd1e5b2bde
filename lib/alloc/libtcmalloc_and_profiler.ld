/* Installed as libtcmalloc_and_profiler.a: takes the allocator from the archive even if the
   program never names malloc, and adds the library that the C driver leaves out.
*/
EXTERN(tc_malloc MallocExtension_GetStats ProfilerStart __cyg_profile_func_enter)
/* For -static: the members of libc.a with the functions that our wrappers call. Each is named
   by a symbol that we do not use, since that would no longer be weak. */
EXTERN(_thread_db_sizeof_pthread __execvpex __libc_longjmp __sigwait)
GROUP(libtcmalloc_and_profiler_objects.a AS_NEEDED(-lstdc++))
