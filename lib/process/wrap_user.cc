// Dropping privileges. Only the shared libraries have these, under the names that shared.lds gives:
// in a static program there would be no next definition to call.
#include <unistd.h>

#include "lib/base/next_symbol.h"
#include "lib/base/output_name.h"
#include "lib/process/wrapper.h"

namespace tally {
namespace {

constexpr auto kSameUser = static_cast<uid_t>(-1);

constinit NextSymbol<int(uid_t)> next_setuid("setuid", nullptr);
constinit NextSymbol<int(uid_t)> next_seteuid("seteuid", nullptr);
constinit NextSymbol<int(uid_t, uid_t)> next_setreuid("setreuid", nullptr);
constinit NextSymbol<int(uid_t, uid_t, uid_t)> next_setresuid("setresuid", nullptr);
constinit NextSymbol<int(const char*)> next_chroot("chroot", nullptr);

void BeforeBecoming(uid_t user) {
  if (user != kSameUser && user != 0 && user != geteuid()) AnnouncePrivilegeDrop(user);
}

}  // namespace

void PrepareUserWrappers() {
  next_setuid.get();
  next_seteuid.get();
  next_setreuid.get();
  next_setresuid.get();
  next_chroot.get();
}

}  // namespace tally

using namespace tally;

extern "C" {

TALLY_API int tallyprof_setuid(uid_t user) {
  BeforeBecoming(user);
  return next_setuid.get()(user);
}

TALLY_API int tallyprof_seteuid(uid_t user) {
  BeforeBecoming(user);
  return next_seteuid.get()(user);
}

TALLY_API int tallyprof_setreuid(uid_t real, uid_t effective) {
  BeforeBecoming(effective);
  return next_setreuid.get()(real, effective);
}

TALLY_API int tallyprof_setresuid(uid_t real, uid_t effective, uid_t saved) {
  BeforeBecoming(effective);
  return next_setresuid.get()(real, effective, saved);
}

TALLY_API int tallyprof_chroot(const char* folder) {
  AnnouncePrivilegeDrop(kSameUser);
  return next_chroot.get()(folder);
}

}  // extern "C"
