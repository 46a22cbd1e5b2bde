/* Installed as libtcmalloc.a: takes the allocator from the archive even if the
   program never names malloc, and adds the library that the C driver leaves out.
*/
EXTERN(tc_malloc MallocExtension_GetStats)
/* For -static: see libprofiler.ld. */
EXTERN(__execvpex)
GROUP(libtcmalloc_objects.a AS_NEEDED(-lstdc++))
