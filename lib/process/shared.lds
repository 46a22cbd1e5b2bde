/* For linking a shared library that holds a profiler: see wrap_user.cc. */
setuid = tallyprof_setuid;
seteuid = tallyprof_seteuid;
setreuid = tallyprof_setreuid;
setresuid = tallyprof_setresuid;
chroot = tallyprof_chroot;
