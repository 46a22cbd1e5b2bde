/* Before glibc 2.34, link with -pthread -ldl too. They are not named here, since -Wl,-Bstatic would
   then put their archives into a dynamic program, where those do not work.

   For -static: once any of libpthread.a is in, libgcc and libstdc++ call it through weak references,
   which alone would stay null. The first name brings the code that sets the main thread up.
*/
EXTERN(_thread_db_sizeof_pthread pthread_cancel pthread_detach pthread_join pthread_once)
EXTERN(pthread_key_create pthread_key_delete pthread_getspecific pthread_setspecific)
EXTERN(pthread_mutex_init pthread_mutex_destroy pthread_mutex_lock pthread_mutex_timedlock
       pthread_mutex_trylock pthread_mutex_unlock)
EXTERN(pthread_mutexattr_init pthread_mutexattr_destroy pthread_mutexattr_settype)
EXTERN(pthread_cond_init pthread_cond_destroy pthread_cond_broadcast pthread_cond_signal
       pthread_cond_timedwait pthread_cond_wait)
EXTERN(pthread_rwlock_init pthread_rwlock_destroy pthread_rwlock_rdlock pthread_rwlock_timedrdlock
       pthread_rwlock_timedwrlock pthread_rwlock_tryrdlock pthread_rwlock_trywrlock
       pthread_rwlock_unlock pthread_rwlock_wrlock)
