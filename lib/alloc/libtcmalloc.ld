/* Installed as libtcmalloc.a: takes the allocator even into a program that never names malloc. */
EXTERN(tc_malloc MallocExtension_GetStats)
GROUP(-l:libtcmalloc_objects.a AS_NEEDED(-lstdc++ -lm))
