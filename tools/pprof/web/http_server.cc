// libmicrohttpd accepts, parses and replies. Its time-out restarts with every byte, and at its
// limit of connections it keeps newcomers out, so the deadlines and the choice of whom to drop are
// ours. Both act by shutting a socket down, which the library takes for a client that has gone.
#include "tools/pprof/web/http_server.h"

#include <microhttpd.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <list>
#include <mutex>
#include <thread>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/gzip.h"
#include "tools/pprof/base/hosts.h"
#include "tools/pprof/base/strings.h"

namespace tally::pprof {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Result = decltype(MHD_YES);  // An int before 0.9.71.

constexpr size_t kMaxConnections = 32;
constexpr size_t kMaxHeadBytes = 32 << 10;
constexpr size_t kMaxBodyBytes = 4 << 20;
// The library reads a whole head before we can measure it, and says 431 if this is too little.
constexpr size_t kLibraryBytes = 4 << 20;
constexpr auto kTimeToAsk = 10s;
constexpr auto kTimeToHangUp = 1s;
constexpr auto kTimeToDrain = 5s;
constexpr auto kNever = Clock::time_point::max();

enum class State { kAsking, kBeingAnswered, kAnswered, kDropped };

struct Connection {
  bool WaitsForClient() const { return state == State::kAsking || state == State::kAnswered; }

  void Drop() {
    state = State::kDropped;
    deadline = kNever;
    shutdown(request.socket, SHUT_RDWR);
  }

  // Under the server's lock.
  State state = State::kAsking;
  Clock::time_point deadline = Clock::now() + kTimeToAsk;

  // For the connection's own thread, but for the socket, which never changes.
  HttpRequest request;
  size_t target_bytes = 0;  // Of the path and the query, as they were sent.
  HttpReply reply;
};

HttpReply BodyTooLarge() {
  return {413, fmt::format("a body may have {} bytes at most\n", kMaxBodyBytes)};
}

HttpReply Failure(const std::exception& error) { return {500, fmt::format("{}\n", error.what())}; }

bool HasBody(MHD_Connection* handle) {
  return MHD_lookup_connection_value(handle, MHD_HEADER_KIND, "Content-Length") != nullptr ||
         MHD_lookup_connection_value(handle, MHD_HEADER_KIND, "Transfer-Encoding") != nullptr;
}

Connection* ConnectionOf(MHD_Connection* handle) {
  return static_cast<Connection*>(
      MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context);
}

std::multimap<std::string, std::string> ValuesOf(MHD_Connection* handle, MHD_ValueKind kind) {
  std::multimap<std::string, std::string> values;
  const auto add = [](void* to, MHD_ValueKind kind, const char* name, const char* value) -> Result {
    static_cast<decltype(values)*>(to)->emplace(kind == MHD_HEADER_KIND ? Lower(name) : name,
                                                Trim(value != nullptr ? value : ""));
    return MHD_YES;
  };
  MHD_get_connection_values(handle, kind, add, &values);
  return values;
}

size_t HeadBytes(MHD_Connection* handle, const Connection& connection) {
  const size_t told =
      MHD_get_connection_info(handle, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size;
  if (told <= kLibraryBytes) return told;
  // Older releases, such as 0.9.72, tell a negative size. This one assumes the usual spacing.
  size_t sum = connection.request.method.size() + connection.target_bytes +
               std::strlen("  HTTP/1.1\r\n\r\n");
  for (const auto& [name, value] : connection.request.headers) {
    sum += name.size() + value.size() + std::strlen(": \r\n");
  }
  return sum;
}

// Returns the refusal, if there is one.
std::optional<HttpReply> DecompressBody(HttpRequest& request) try {
  const std::string encoding = Lower(request.Header("content-encoding").value_or("identity"));
  if (encoding == "identity" || request.body.empty()) return std::nullopt;
  if (encoding != "gzip" && encoding != "deflate") {
    return HttpReply{415, "a body may be compressed only with gzip or deflate\n"};
  }
  std::optional<std::string> plain = GunzipAtMost(request.body, kMaxBodyBytes);
  if (!plain) return BodyTooLarge();
  request.body = std::move(*plain);
  return std::nullopt;
} catch (const Error&) {
  return HttpReply{400, "the body cannot be decompressed\n"};
}

void AddCommonHeaders(HttpReply& reply) {
  reply.headers["Connection"] = "close";
  reply.headers["Content-Type"] = reply.type;
  reply.headers["X-Content-Type-Options"] = "nosniff";
  if (reply.status >= 400) reply.headers["X-Go-Pprof"] = "1";  // Go's pprof then prints the body.
}

// `reply` must last as long as the connection.
Result Queue(MHD_Connection* handle, HttpReply& reply) {
  AddCommonHeaders(reply);
  const std::string_view body = reply.lasting_body.empty() ? reply.body : reply.lasting_body;
  MHD_Response* response = MHD_create_response_from_buffer(
      body.size(), const_cast<char*>(body.data()), MHD_RESPMEM_PERSISTENT);
  if (response == nullptr) return MHD_NO;
  for (const auto& [name, value] : reply.headers) {
    MHD_add_response_header(response, name.c_str(), value.c_str());
  }
  const Result result = MHD_queue_response(handle, reply.status, response);
  MHD_destroy_response(response);
  return result;
}

// A short refusal for when not every release of the library takes one: before a head or body ends.
void Interrupt(int socket, HttpReply reply) {
  AddCommonHeaders(reply);
  std::string text = fmt::format("HTTP/1.1 {} {}\r\nContent-Length: {}\r\n", reply.status,
                                 MHD_get_reason_phrase_for(reply.status), reply.body.size());
  for (const auto& [name, value] : reply.headers) text += fmt::format("{}: {}\r\n", name, value);
  text += "\r\n" + reply.body;
  send(socket, text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

std::optional<std::string> HttpRequest::Header(const std::string& lower_case_name) const {
  const auto [first, end] = headers.equal_range(lower_case_name);
  return first != end ? std::optional(first->second) : std::nullopt;
}

class HttpServer::Implementation : public std::enable_shared_from_this<Implementation> {
 public:
  Implementation(const std::string& host, uint16_t port)
      : listener_(ListenOn(host, port)), url_(HttpUrl(host, PortOf(listener_))) {}

  const std::string& url() const { return url_; }

  void Start(HttpService service) {
    service_ = std::move(service);
    std::thread([self = shared_from_this()] { self->EnforceDeadlines(); }).detach();
    const MHD_Daemon* daemon =
        MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
                         0, nullptr, nullptr, &OnRequest, this,              //
                         MHD_OPTION_LISTEN_SOCKET, listener_.get(),          //
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, kLibraryBytes,  //
                         MHD_OPTION_NOTIFY_CONNECTION, &OnConnection, this,  //
                         MHD_OPTION_URI_LOG_CALLBACK, &OnTarget, this,       //
                         MHD_OPTION_NOTIFY_COMPLETED, &OnCompleted, this,    //
                         MHD_OPTION_END);
    if (daemon == nullptr) Fail("cannot accept connections on {}: {}", url_, std::strerror(errno));
  }

  void Drain() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kTimeToDrain, [&] {
      return std::ranges::all_of(connections_, [](const Connection& other) {
        return other.state == State::kAsking || other.state == State::kDropped;
      });
    });
  }

 private:
  // The library closes a socket only after this has been told, so no other's is ever shut down.
  static void OnConnection(void* self, MHD_Connection* handle, void** context,
                           MHD_ConnectionNotificationCode event) {
    auto& server = *static_cast<Implementation*>(self);
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) return server.Forget(*context);
    const int socket =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    try {
      *context = server.Admit(socket);
    } catch (const std::bad_alloc&) {
      *context = nullptr;
    }
    if (*context == nullptr) shutdown(socket, SHUT_RDWR);
  }

  static void* OnTarget(void*, const char* target, MHD_Connection* handle) {
    Connection* connection = ConnectionOf(handle);
    if (connection != nullptr && target != nullptr) connection->target_bytes = std::strlen(target);
    return nullptr;
  }

  // Called for the head, for each piece of the body, and at the end.
  static Result OnRequest(void* self, MHD_Connection* handle, const char* path, const char* method,
                          const char*, const char* piece, size_t* size, void** context) try {
    auto& server = *static_cast<Implementation*>(self);
    Connection* connection = ConnectionOf(handle);
    if (connection == nullptr) return MHD_NO;
    if (std::exchange(*context, connection) == nullptr) {
      connection->request.method = method;
      connection->request.path = path;
      return server.TakeHead(handle, *connection);
    }
    if (*size != 0) return server.TakePiece(*connection, {piece, std::exchange(*size, 0)});
    return server.Answer(handle, *connection);
  } catch (const std::exception&) {
    return MHD_NO;
  }

  static void OnCompleted(void* self, MHD_Connection*, void** context,
                          MHD_RequestTerminationCode outcome) {
    if (*context == nullptr || outcome != MHD_REQUEST_TERMINATED_COMPLETED_OK) return;
    static_cast<Implementation*>(self)->AwaitHangUp(*static_cast<Connection*>(*context));
  }

  // At the limit, the client that has kept us waiting for longest makes room. Null if none has.
  Connection* Admit(int socket) {
    const std::lock_guard guard(mutex_);
    const size_t dropped = std::ranges::count(connections_, State::kDropped, &Connection::state);
    if (connections_.size() - dropped == kMaxConnections) {
      const auto slowest = std::ranges::find_if(connections_, &Connection::WaitsForClient);
      if (slowest == connections_.end()) {
        Interrupt(socket, {503, "too many connections\n"});
        return nullptr;
      }
      slowest->Drop();
    }
    connections_.emplace_back().request.socket = socket;
    changed_.notify_all();
    return &connections_.back();
  }

  void Forget(const void* connection) {
    const std::lock_guard guard(mutex_);
    connections_.remove_if([&](const Connection& other) { return &other == connection; });
    changed_.notify_all();
  }

  Result TakeHead(MHD_Connection* handle, Connection& connection) {
    std::optional<HttpReply> refusal = ReadHead(handle, connection);
    if (!refusal) return MHD_YES;
    return HasBody(handle) ? CutShort(connection, std::move(*refusal))
                           : Send(handle, connection, std::move(*refusal));
  }

  // Returns the refusal, if there is one.
  std::optional<HttpReply> ReadHead(MHD_Connection* handle, Connection& connection) const try {
    HttpRequest& request = connection.request;
    request.headers = ValuesOf(handle, MHD_HEADER_KIND);
    if (HeadBytes(handle, connection) > kMaxHeadBytes) {
      return HttpReply{400, fmt::format("a head may have {} bytes at most\n", kMaxHeadBytes)};
    }
    request.parameters = ValuesOf(handle, MHD_GET_ARGUMENT_KIND);
    if (auto refusal = service_.refuse(request)) return refusal;
    if (Parse<uint64_t>(request.Header("content-length").value_or("")) > kMaxBodyBytes) {
      return BodyTooLarge();
    }
    return std::nullopt;
  } catch (const std::exception& error) {
    return Failure(error);
  }

  Result TakePiece(Connection& connection, std::string_view piece) {
    std::string& body = connection.request.body;
    if (body.size() + piece.size() > kMaxBodyBytes) return CutShort(connection, BodyTooLarge());
    body += piece;
    return MHD_YES;
  }

  Result Answer(MHD_Connection* handle, Connection& connection) try {
    if (!Advance(connection, State::kBeingAnswered, kNever)) return MHD_NO;
    std::optional<HttpReply> refusal = DecompressBody(connection.request);
    return Send(handle, connection,
                refusal ? std::move(*refusal) : service_.answer(connection.request));
  } catch (const std::exception& error) {
    return Send(handle, connection, Failure(error));
  }

  Result Send(MHD_Connection* handle, Connection& connection, HttpReply reply) {
    Advance(connection, State::kAnswered, Clock::now() + service_.time_to_receive);
    connection.reply = std::move(reply);
    return Queue(handle, connection.reply);
  }

  Result CutShort(Connection& connection, HttpReply refusal) {
    Interrupt(connection.request.socket, std::move(refusal));
    AwaitHangUp(connection);
    return MHD_NO;
  }

  // Closing with unread input would reset the connection, and lose the reply.
  void AwaitHangUp(Connection& connection) {
    pollfd input = {connection.request.socket, POLLIN, 0};
    shutdown(input.fd, SHUT_WR);
    Advance(connection, State::kAnswered, Clock::now() + kTimeToHangUp);
    char unread[16 << 10];
    while (poll(&input, 1, -1) > 0 && recv(input.fd, unread, sizeof unread, 0) > 0) continue;
  }

  // False if the connection has been dropped.
  bool Advance(Connection& connection, State next, Clock::time_point deadline) {
    const std::lock_guard guard(mutex_);
    if (connection.state == State::kDropped) return false;
    connection.state = next;
    connection.deadline = deadline;
    changed_.notify_all();
    return true;
  }

  [[noreturn]] void EnforceDeadlines() {
    std::unique_lock lock(mutex_);
    while (true) {
      Clock::time_point next = kNever;
      for (Connection& connection : connections_) {
        if (connection.deadline <= Clock::now()) connection.Drop();
        next = std::min(next, connection.deadline);
      }
      if (next == kNever) {
        changed_.wait(lock);
      } else {
        changed_.wait_until(lock, next);
      }
    }
  }

  const Descriptor listener_;
  const std::string url_;
  HttpService service_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Connection> connections_;  // Oldest first.
};

HttpServer::HttpServer(const std::string& host, uint16_t port)
    : implementation_(std::make_shared<Implementation>(host, port)) {}

std::string HttpServer::url() const { return implementation_->url(); }
void HttpServer::Start(HttpService service) { implementation_->Start(std::move(service)); }
void HttpServer::Drain() { implementation_->Drain(); }

}  // namespace tally::pprof
