/* Installed as libtcmalloc_minimal_debug.a: takes the allocator from the archive even if the
   program never names malloc, and adds the library that the C driver leaves out.
*/
EXTERN(tc_malloc MallocExtension_GetStats)
GROUP(libtcmalloc_minimal_debug_objects.a AS_NEEDED(-lstdc++))
