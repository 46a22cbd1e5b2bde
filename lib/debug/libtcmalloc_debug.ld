/* Installed as libtcmalloc_debug.a: takes the allocator from the archive even if the
   program never names malloc, and adds the libraries that the C driver leaves out.
*/
EXTERN(tc_malloc MallocExtension_GetStats)
GROUP(-ltcmalloc_debug_objects AS_NEEDED(-lstdc++ -lm))
