#include "tools/tallyprof/http.h"

#include <httplib.h>
#include <poll.h>

#include <chrono>
#include <condition_variable>
#include <list>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/hosts.h"
#include "tools/pprof/base/strings.h"

namespace tally::launcher {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr size_t kMaxConnections = 32;
constexpr size_t kMaxHeadBytes = 32 << 10;
constexpr size_t kMaxBodyBytes = 4 << 20;
constexpr auto kTimeToAsk = 10s;
constexpr auto kTimeToReceive = 60s;
constexpr auto kTimeToDrain = 5s;

// httplib's own stream limits only the wait for each byte, and not the length of a request's head.
class Connection : public httplib::Stream {
 public:
  explicit Connection(int socket) : socket_(socket, "accept a connection") {}

  bool is_readable() const override { return WaitFor(POLLIN); }
  bool is_writable() const override { return WaitFor(POLLOUT); }
  socket_t socket() const override { return socket_.get(); }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}

  ssize_t read(char* bytes, size_t size) override {
    if (allowance_ == 0 || !is_readable()) return -1;
    const ssize_t count = recv(socket(), bytes, std::min(size, allowance_), 0);
    if (count > 0) allowance_ -= count;
    return count;
  }

  ssize_t write(const char* bytes, size_t size) override {
    for (size_t done = 0; done < size;) {
      const ssize_t count = is_writable() ? send(socket(), bytes + done, size - done, 0) : -1;
      if (count < 0) return -1;
      done += count;
    }
    return static_cast<ssize_t>(size);
  }

  void Allow(size_t bytes) { allowance_ = bytes; }
  void SetDeadline(Clock::duration from_now) { deadline_ = Clock::now() + from_now; }

  // Closing with unread input would reset the connection, and lose the reply.
  void Finish() {
    shutdown(socket(), SHUT_WR);
    Allow(2 * kMaxBodyBytes);
    SetDeadline(1s);
    for (char unread[4096]; read(unread, sizeof unread) > 0;) continue;
  }

  // Under the server's lock. A connection that still waits for its client may be dropped.
  enum class State { kAsking, kBeingAnswered, kAnswered, kDropped } state = State::kAsking;

 private:
  bool WaitFor(short event) const {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
    pollfd wait = {socket(), event, 0};
    return left > 0ms && poll(&wait, 1, static_cast<int>(left.count())) > 0;
  }

  pprof::Descriptor socket_;
  size_t allowance_ = kMaxHeadBytes;
  Clock::time_point deadline_ = Clock::now() + kTimeToAsk;
};

thread_local Connection* current_connection = nullptr;

// Takes the same time wherever the first difference is.
bool IsSameSecret(std::string_view given, std::string_view secret) {
  size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i) difference |= given[i] ^ secret[i % secret.size()];
  return difference == 0;
}

void Send(HttpReply reply, httplib::Response& response) {
  response.status = reply.status;
  response.body = std::move(reply.body);
  response.set_header("Content-Type",
                      reply.is_text ? "text/plain; charset=utf-8" : "application/octet-stream");
  response.set_header("X-Content-Type-Options", "nosniff");
  if (reply.status == 401) response.set_header("WWW-Authenticate", "Bearer");
  if (reply.status >= 400) response.set_header("X-Go-Pprof", "1");  // Go's pprof then prints it.
}

}  // namespace

class HttpServer::Implementation : httplib::Server {
 public:
  Implementation(const Listen& listen, HttpServer::Handler handler)
      : listen_(listen), handler_(std::move(handler)) {
    listen_.port = pprof::Bind(*this, listen.host, listen.port);
    ::listen(svr_sock_, SOMAXCONN);  // The library's backlog is a handful.

    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (const auto refusal = Refuse(request)) {
        Send(*refusal, response);
      } else if (request.method != "POST") {
        Send(Answer(request, ""), response);
      } else {
        return HandlerResponse::Unhandled;
      }
      return HandlerResponse::Handled;
    });
    Post(".*",
         [this](const httplib::Request& request, httplib::Response& response,
                const httplib::ContentReader& read) { Send(Receive(request, read), response); });
  }

  std::string url() const { return pprof::HttpUrl(listen_.host, listen_.port); }

  [[noreturn]] void Serve() {
    while (true) {
      try {
        Admit(accept4(svr_sock_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      } catch (const std::exception&) {
        std::this_thread::sleep_for(100ms);  // Out of descriptors or threads, for now.
      }
    }
  }

  void Drain() {
    std::unique_lock lock(mutex_);
    ended_.wait_for(lock, kTimeToDrain, [&] {
      return std::ranges::all_of(
          connections_, [](const Connection& other) { return other.state == State::kAsking; });
    });
  }

 private:
  using State = Connection::State;

  // At the limit, the client that has kept us waiting for longest makes room.
  void Admit(int socket) {
    std::list<Connection> fresh;
    const auto connection = fresh.emplace(fresh.end(), socket);
    std::unique_lock lock(mutex_);
    if (connections_.size() == kMaxConnections) {
      const auto slowest = std::ranges::find_if(connections_, [](const Connection& other) {
        return other.state != State::kBeingAnswered;
      });
      if (slowest == connections_.end()) {
        constexpr std::string_view kBusy = "HTTP/1.0 503 Too Many Connections\r\n\r\n";
        connection->write(kBusy.data(), kBusy.size());
        return;
      }
      slowest->state = State::kDropped;
      shutdown(slowest->socket(), SHUT_RDWR);
      ended_.wait(lock, [&] { return connections_.size() < kMaxConnections; });
    }
    std::thread([this, connection] {
      Converse(*connection);
      const std::lock_guard guard(mutex_);
      connections_.erase(connection);
      ended_.notify_all();
    }).detach();
    connections_.splice(connections_.end(), fresh);
  }

  void Converse(Connection& connection) try {
    current_connection = &connection;
    bool closed = false;
    process_request(connection, true, closed, [](httplib::Request& request) {
      // Ranges, forms and compression would only be ways to make work for us.
      request.ranges.clear();
      request.headers.erase("Content-Type");
      request.headers.erase("Accept-Encoding");
    });
    connection.Finish();
  } catch (const std::exception& error) {
    fmt::print(stderr, "tallyprof: a request failed: {}\n", error.what());
  }

  std::optional<HttpReply> Refuse(const httplib::Request& request) const {
    if (!listen_.token.empty()) {
      const std::string header = request.get_header_value("Authorization");
      std::string_view rest = header;
      if (pprof::Lower(pprof::TakeWord(rest)) != "bearer" ||
          !IsSameSecret(pprof::Trim(rest), listen_.token)) {
        return HttpReply{401, "send the token, as `Authorization: Bearer TOKEN`\n"};
      }
    } else if (request.has_header("Host") &&
               !pprof::IsLoopback(pprof::SplitHostAndPort(request.get_header_value("Host")).host)) {
      // A web page could otherwise read the answers, by pointing a name of its own at loopback.
      return HttpReply{403, "without a token, only requests for localhost are answered\n"};
    }
    if (request.method != "GET" && request.method != "HEAD" && request.method != "POST") {
      return HttpReply{405, "only GET, HEAD and POST are answered\n"};
    }
    return std::nullopt;
  }

  HttpReply Receive(const httplib::Request& request, const httplib::ContentReader& read) {
    current_connection->Allow(2 * kMaxBodyBytes);  // With room for the framing of chunks.
    std::string body;
    bool fits = request.get_header_value<uint64_t>("Content-Length") <= kMaxBodyBytes;
    const bool complete = fits && read([&](const char* bytes, size_t size) {
                            return fits = body.append(bytes, size).size() <= kMaxBodyBytes;
                          });
    if (!fits) return {413, fmt::format("a body may have {} bytes at most\n", kMaxBodyBytes)};
    if (!complete) return {400, "the body is cut off\n"};
    return Answer(request, std::move(body));
  }

  HttpReply Answer(const httplib::Request& request, std::string body) {
    if (!Advance(State::kBeingAnswered)) return {503, "too many connections\n"};
    HttpReply reply;
    try {
      reply = handler_({request.method == "POST", request.method == "HEAD", request.path,
                        request.params, std::move(body), current_connection->socket()});
    } catch (const std::exception& error) {
      reply = {500, fmt::format("{}\n", error.what())};
    }
    Advance(State::kAnswered);
    current_connection->SetDeadline(kTimeToReceive);
    return reply;
  }

  // False if this thread's connection has been dropped.
  bool Advance(State next) {
    const std::lock_guard guard(mutex_);
    if (current_connection->state == State::kDropped) return false;
    current_connection->state = next;
    return true;
  }

  Listen listen_;
  const HttpServer::Handler handler_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::list<Connection> connections_;  // Oldest first.
};

HttpServer::HttpServer(const Listen& listen, Handler handler)
    : implementation_(std::make_unique<Implementation>(listen, std::move(handler))) {}
HttpServer::~HttpServer() = default;

std::string HttpServer::url() const { return implementation_->url(); }
void HttpServer::Serve() { implementation_->Serve(); }
void HttpServer::Drain() { implementation_->Drain(); }

}  // namespace tally::launcher
