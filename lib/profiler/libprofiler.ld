/* Installed as libprofiler.a: takes the profiler from the archive even if the program names none of
   its symbols. The hooks are named since glibc has empty ones.
*/
EXTERN(ProfilerStart __cyg_profile_func_enter)
/* For -static: the member of libc.a with the pthread_create that ours calls. */
EXTERN(__pthread_create_2_1)
INPUT(libprofiler_objects.a)
