/* Installed as libprofiler.a: takes the profiler from the archive even if the program names none of
   its symbols. The hooks are named since glibc has empty ones.
*/
EXTERN(ProfilerStart __cyg_profile_func_enter)
INPUT(libprofiler_objects.a)
