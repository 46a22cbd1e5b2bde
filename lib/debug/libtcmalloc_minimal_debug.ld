/* Installed as libtcmalloc_minimal_debug.a: takes the allocator from the archive even if the
   program never names malloc, and adds the libraries that the C driver leaves out.
*/
EXTERN(tc_malloc MallocExtension_GetStats)
/* For -static before glibc 2.34: once any of libpthread.a is in, libgcc and libstdc++ call these
   through weak references, which alone would leave them null. */
EXTERN(pthread_once pthread_mutex_lock pthread_mutex_unlock pthread_cond_wait pthread_cond_broadcast)
GROUP(libtcmalloc_minimal_debug_objects.a AS_NEEDED(-lstdc++ -lpthread -ldl))
