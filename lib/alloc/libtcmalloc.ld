/* Installed as libtcmalloc.a: takes the allocator from the archive even if the
   program never names malloc, and adds the libraries that the C driver leaves out.
*/
EXTERN(tc_malloc MallocExtension_GetStats)
GROUP(-ltcmalloc_objects AS_NEEDED(-lstdc++ -lm))
