#include "tools/pprof/cli/http_client.h"

#include <curl/curl.h>

#include <chrono>
#include <memory>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/hosts.h"
#include "tools/pprof/base/progress.h"
#include "tools/pprof/base/strings.h"

namespace tally::pprof {
namespace {

constexpr long kMaxRedirects = 20;

std::string FirstVariable(const char* name, const char* other_name) {
  return std::string(Variable(name).empty() ? Variable(other_name) : Variable(name));
}

// To a proxy, the names of this machine would mean its own.
std::string HostsWithoutProxy(const std::string& host) {
  std::string given = FirstVariable("no_proxy", "NO_PROXY");
  if (given == "*") return given;
  return fmt::format("localhost,127.0.0.1,::1,0.0.0.0,::,{},{}",
                     IsLoopback(host) ? host : "127.0.0.1", given);
}

class Transfer {
 public:
  explicit Transfer(const HttpQuestion& question)
      : question_(question), progress_("Waiting, in seconds", question.seconds_expected) {
    if (curl_ == nullptr) Fail("cannot start libcurl");
    Set(CURLOPT_ERRORBUFFER, detail_);
    SetRequest();
    SetRoute();
    SetAuthorities();
    Set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(question.seconds_to_connect));
    Set(CURLOPT_TIMEOUT, static_cast<long>(question.seconds_allowed));
    Set(CURLOPT_WRITEFUNCTION, &OnData);
    Set(CURLOPT_WRITEDATA, this);
    Set(CURLOPT_XFERINFOFUNCTION, &OnProgress);
    Set(CURLOPT_XFERINFODATA, this);
    Set(CURLOPT_NOPROGRESS, 0L);
  }

  HttpAnswer Run() {
    const CURLcode outcome = curl_easy_perform(curl_.get());
    if (outcome != CURLE_OK) Fail("{}: {}", question_.url, Explain(outcome));
    answer_.status = Get<long>(CURLINFO_RESPONSE_CODE);
    if (answer_.status == 0) Fail("{}: {}", question_.url, Explain(CURLE_WEIRD_SERVER_REPLY));
    if (const char* url = Get<char*>(CURLINFO_REDIRECT_URL)) answer_.redirect = url;
    return std::move(answer_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  // An option that this libcurl lacks leaves its default, which is never less safe.
  template <typename Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  template <typename Value>
  Value Get(CURLINFO what) const {
    Value value{};
    curl_easy_getinfo(curl_.get(), what, &value);
    return value;
  }

  void AddHeader(const std::string& line) {
    curl_slist* longer = curl_slist_append(headers_.get(), line.c_str());
    if (longer == nullptr) throw std::bad_alloc();
    if (headers_ == nullptr) headers_.reset(longer);
    Set(CURLOPT_HTTPHEADER, longer);
  }

  void SetRequest() {
    Set(CURLOPT_URL, question_.url.c_str());
    Set(CURLOPT_PATH_AS_IS, 1L);
    Set(CURLOPT_USERAGENT, "pprof");
    Set(CURLOPT_ACCEPT_ENCODING, "");
    if (!question_.token.empty()) AddHeader("Authorization: Bearer " + question_.token);
    if (question_.body.empty()) return;
    Set(CURLOPT_POSTFIELDS, question_.body.data());
    Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(question_.body.size()));
    AddHeader("Content-Type: application/octet-stream");
    AddHeader("Expect:");  // A small server never says to go on.
  }

  void SetRoute() {
    Set(CURLOPT_NOPROXY, HostsWithoutProxy(question_.host).c_str());
    Set(CURLOPT_HEADEROPT, static_cast<long>(CURLHEADER_SEPARATE));  // No token in a CONNECT.
    Set(CURLOPT_FOLLOWLOCATION, question_.token.empty() ? 1L : 0L);
    Set(CURLOPT_MAXREDIRS, kMaxRedirects);
    Set(CURLOPT_POSTREDIR, static_cast<long>(CURL_REDIR_POST_301 | CURL_REDIR_POST_302));
    const bool is_https = question_.url.starts_with("https:");
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    Set(CURLOPT_REDIR_PROTOCOLS_STR, is_https ? "https" : "http,https");
#else
    Set(CURLOPT_REDIR_PROTOCOLS,
        static_cast<long>(CURLPROTO_HTTPS | (is_https ? 0 : CURLPROTO_HTTP)));
#endif
  }

  // The curl command reads these variables, but its library does not.
  void SetAuthorities() {
    if (const std::string file = FirstVariable("CURL_CA_BUNDLE", "SSL_CERT_FILE"); !file.empty()) {
      Set(CURLOPT_CAINFO, file.c_str());
      Set(CURLOPT_PROXY_CAINFO, file.c_str());
    }
    if (const std::string folder(Variable("SSL_CERT_DIR")); !folder.empty()) {
      Set(CURLOPT_CAPATH, folder.c_str());
      Set(CURLOPT_PROXY_CAPATH, folder.c_str());
    }
  }

  static size_t OnData(char* bytes, size_t, size_t size, void* self) try {
    auto& transfer = *static_cast<Transfer*>(self);
    transfer.is_too_large_ = transfer.answer_.body.size() + size > kMaxFileBytes;
    if (transfer.is_too_large_) return 0;
    transfer.answer_.body.append(bytes, size);
    return size;
  } catch (const std::bad_alloc&) {
    return 0;
  }

  static int OnProgress(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& transfer = *static_cast<Transfer*>(self);
    while (Clock::now() - transfer.shown_until_ >= std::chrono::seconds(1)) {
      transfer.shown_until_ += std::chrono::seconds(1);
      transfer.progress_.Step();
    }
    return 0;
  }

  std::string Explain(CURLcode outcome) const {
    const std::string_view detail =
        detail_[0] != '\0' ? Trim(detail_) : curl_easy_strerror(outcome);
    // Two codes before 7.62, and one since.
    if (outcome == CURLE_PEER_FAILED_VERIFICATION || outcome == CURLE_SSL_CACERT) {
      return fmt::format(
          "the certificate is not accepted ({}): SSL_CERT_FILE can name a private CA", detail);
    }
    if (const long status = Get<long>(CURLINFO_HTTP_CONNECTCODE); status >= 300) {
      return fmt::format("the proxy answered {}", status);
    }
    switch (outcome) {
      case CURLE_WRITE_ERROR:
        if (is_too_large_) return fmt::format("the answer exceeds {} MiB", kMaxFileBytes >> 20);
        throw std::bad_alloc();
      case CURLE_OPERATION_TIMEDOUT:
        if (Get<double>(CURLINFO_PRETRANSFER_TIME) > 0) {
          return fmt::format("no complete answer within {} seconds", question_.seconds_allowed);
        }
        [[fallthrough]];
      case CURLE_COULDNT_RESOLVE_PROXY:
      case CURLE_COULDNT_RESOLVE_HOST:
      case CURLE_COULDNT_CONNECT:
        return fmt::format("cannot connect ({})", detail);
      case CURLE_SSL_CONNECT_ERROR:
        return fmt::format("cannot start TLS: the server may speak plain http:// ({})", detail);
      case CURLE_SSL_CACERT_BADFILE:
        return fmt::format("cannot read the CAs' certificates ({})", detail);
      case CURLE_UNSUPPORTED_PROTOCOL:
        if (Get<long>(CURLINFO_REDIRECT_COUNT) > 0) {
          return fmt::format("the redirect to {} is not followed ({})",
                             Get<char*>(CURLINFO_EFFECTIVE_URL), detail);
        }
        [[fallthrough]];
      case CURLE_WEIRD_SERVER_REPLY:
      case CURLE_GOT_NOTHING:
      case CURLE_PARTIAL_FILE:
      case CURLE_RECV_ERROR:
        return fmt::format("the answer is cut off or is not HTTP ({})", detail);
      default:
        return std::string(detail);
    }
  }

  const HttpQuestion& question_;
  HttpAnswer answer_;
  bool is_too_large_ = false;
  char detail_[CURL_ERROR_SIZE] = "";
  Progress progress_;
  Clock::time_point shown_until_ = Clock::now();
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  const std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

HttpAnswer Ask(const HttpQuestion& question) { return Transfer(question).Run(); }

}  // namespace tally::pprof
