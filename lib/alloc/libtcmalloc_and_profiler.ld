/* Installed as libtcmalloc_and_profiler.a: takes the allocator from the archive even if the
   program never names malloc, and adds the libraries that the C driver leaves out.
*/
EXTERN(tc_malloc MallocExtension_GetStats ProfilerStart __cyg_profile_func_enter)
/* For -static: the members of libc.a with the functions that our wrappers call. */
EXTERN(__pthread_create_2_1 __execvpex __libc_longjmp __sigwait)
GROUP(libtcmalloc_and_profiler_objects.a AS_NEEDED(-lstdc++ -lpthread -ldl))
