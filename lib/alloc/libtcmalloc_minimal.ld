/* Installed as libtcmalloc_minimal.a: takes the allocator even into a program that never names malloc. */
EXTERN(tc_malloc MallocExtension_GetStats)
GROUP(-l:libtcmalloc_minimal_objects.a AS_NEEDED(-lstdc++ -lm))
