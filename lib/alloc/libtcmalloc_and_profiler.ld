/* Installed as libtcmalloc_and_profiler.a: takes the allocator from the archive even if the
   program never names malloc, and adds the libraries that the C driver leaves out.
*/
EXTERN(tc_malloc MallocExtension_GetStats ProfilerStart __cyg_profile_func_enter)
/* For -static: the member of libc.a with the pthread_create that ours calls. */
EXTERN(__pthread_create_2_1)
GROUP(libtcmalloc_and_profiler_objects.a AS_NEEDED(-lstdc++))
