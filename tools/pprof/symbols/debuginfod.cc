#include "tools/pprof/symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"

namespace tally::pprof {
namespace {

constexpr const char* kLibrary = "libdebuginfod.so.1";

// A profile may give any text, and the client makes a path and a URL of it.
bool IsBuildId(std::string_view text) {
  constexpr size_t kMaxDigits = 128;
  return !text.empty() && text.size() % 2 == 0 && text.size() <= kMaxDigits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

class Client {
 public:
  Client() : library_(dlopen(kLibrary, RTLD_NOW)) {
    const auto begin = Lookup<decltype(debuginfod_begin)>("debuginfod_begin");
    if (begin == nullptr) {
      Warn("DEBUGINFOD_URLS is set, but {} is missing: install the package libdebuginfod1",
           kLibrary);
    } else if ((handle_ = begin()) == nullptr) {
      Warn("DEBUGINFOD_URLS is set, but its client cannot start");
    }
  }

  // `function` names the client's, which takes `more` after the build id.
  template <typename... More>
  std::string Fetch(const char* function, const std::string& build_id, std::string_view what,
                    More... more) {
    const std::lock_guard lock(mutex_);
    const auto find =
        Lookup<int(debuginfod_client*, const unsigned char*, int, More..., char**)>(function);
    if (handle_ == nullptr || find == nullptr || has_timed_out_) return "";
    char* copy = nullptr;
    const int result =
        find(handle_, reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, more..., &copy);
    if (result < 0) {
      Explain(-result, what);
      return "";
    }
    close(result);
    std::string path = copy;
    std::free(copy);
    return path;
  }

 private:
  template <typename Function>
  Function* Lookup(const char* name) const {
    return library_ != nullptr ? reinterpret_cast<Function*>(dlsym(library_, name)) : nullptr;
  }

  void Explain(int error, std::string_view what) {
    if (error == ENOENT) return;  // No server has it.
    // Each further file would take as long. After other errors, the cache may still have some.
    has_timed_out_ = error == ETIME;
    if (std::exchange(last_error_, error) == error) return;
    Warn("cannot fetch {} from DEBUGINFOD_URLS: {}", what,
         has_timed_out_ ? "the server is too slow, and is not asked again" : std::strerror(error));
  }

  std::mutex mutex_;
  void* const library_;
  debuginfod_client* handle_ = nullptr;
  int last_error_ = 0;
  bool has_timed_out_ = false;
};

Client* ClientFor(const std::string& build_id) {
  if (!HasDebuginfodServers() || !IsBuildId(build_id)) return nullptr;
  static Client client;
  return &client;
}

}  // namespace

bool HasDebuginfodServers() { return !Trim(Variable(DEBUGINFOD_URLS_ENV_VAR)).empty(); }

std::string FetchDebugFile(const std::string& build_id, std::string_view path) {
  Client* client = ClientFor(build_id);
  if (client == nullptr) return "";
  return client->Fetch("debuginfod_find_debuginfo", build_id,
                       fmt::format("the debug data of {}", path));
}

std::string FetchBinary(const std::string& build_id, std::string_view path) {
  Client* client = ClientFor(build_id);
  return client != nullptr ? client->Fetch("debuginfod_find_executable", build_id, path) : "";
}

std::string FetchSource(const std::string& build_id, const std::string& path) {
  Client* client = path.starts_with('/') ? ClientFor(build_id) : nullptr;
  if (client == nullptr) return "";
  return client->Fetch("debuginfod_find_source", build_id, path, path.c_str());
}

}  // namespace tally::pprof
