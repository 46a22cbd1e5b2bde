// The limits of the server that the web view and the launcher share.
#include "tools/pprof/web/http_server.h"

#include <arpa/inet.h>
#include <poll.h>

#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "tests/support/catch.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/gzip.h"

namespace tally::pprof {
namespace {

using namespace std::chrono_literals;

constexpr size_t kHead = 32 << 10;
constexpr size_t kBody = 4 << 20;
constexpr int kConnections = 32;

// Answers with the size of the body. Holds /wait back until it is released, and refuses /refused.
class TestServer {
 public:
  explicit TestServer(std::chrono::seconds time_to_receive = 60s) {
    const auto refuse = [](const HttpRequest& request) {
      return request.path == "/refused" ? std::optional(HttpReply{403}) : std::nullopt;
    };
    const auto answer = [waiting = waiting_,
                         released = release_.get_future().share()](const HttpRequest& request) {
      if (request.path == "/throw") throw std::runtime_error("thrown");
      if (request.path == "/large") return HttpReply{200, std::string(64 << 20, 'x')};
      if (request.path == "/wait") {
        ++*waiting;
        released.wait();
      }
      return HttpReply{200, std::to_string(request.body.size())};
    };
    server_.Start({refuse, answer, time_to_receive});
  }

  uint16_t port() const { return std::stoi(server_.url().substr(server_.url().rfind(':') + 1)); }
  void Release() { release_.set_value(); }
  void Drain() { server_.Drain(); }

  bool AwaitWaiting(int count) const {
    for (int i = 0; i < 3000 && *waiting_ < count; ++i) std::this_thread::sleep_for(10ms);
    return *waiting_ == count;
  }

 private:
  HttpServer server_{"127.0.0.1", 0};
  std::shared_ptr<std::atomic<int>> waiting_ = std::make_shared<std::atomic<int>>();
  std::promise<void> release_;
};

// Sends all of its request before it reads, as simple clients do.
class Client {
 public:
  Client(const TestServer& server, std::string_view request) {
    const sockaddr_in address = {AF_INET, htons(server.port()), {htonl(INADDR_LOOPBACK)}, {}};
    REQUIRE(connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
            0);
    Send(request);
  }

  void Send(std::string_view text) const {
    send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL);
  }

  bool AwaitInput() const {
    pollfd input = {socket_.get(), POLLIN, 0};
    return poll(&input, 1, 30'000) == 1;
  }

  std::string ReadAll() const {
    std::string text;
    char block[1 << 16];
    for (ssize_t size; AwaitInput() && (size = recv(socket_.get(), block, sizeof block, 0)) > 0;) {
      text.append(block, size);
    }
    return text;
  }

  // As "STATUS BODY", without the body of a refusal.
  std::string Reply() const {
    const std::string text = ReadAll();
    if (text.empty()) return "closed";
    const std::string status = text.substr(text.find(' ') + 1, 3);
    return status == "200" ? "200 " + text.substr(text.find("\r\n\r\n") + 4) : status;
  }

 private:
  const Descriptor socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"};
};

std::string Head(const std::string& start, const std::string& headers = "") {
  return start + " HTTP/1.1\r\nHost: localhost\r\n" + headers + "\r\n";
}

std::string WithBody(const std::string& start, const std::string& body,
                     const std::string& headers = "") {
  return Head(start, headers + "Content-Length: " + std::to_string(body.size()) + "\r\n") + body;
}

TEST_CASE("a head may have 32 KiB, whatever its shape", "[pprof][http]") {
  const TestServer server;
  const size_t size = kHead + GENERATE(0, 1, 100'000);
  const std::string expected = size <= kHead ? "200 0" : "400";
  const size_t room = size - Head("GET /").size();
  CHECK(Client(server, Head("GET /" + std::string(room, 'x'))).Reply() == expected);
  CHECK(Client(server, Head("GET /", "X: " + std::string(room - 5, 'x') + "\r\n")).Reply() ==
        expected);
  std::string lines;
  while (lines.size() + 12 <= room) lines += "X: x\r\n";
  lines += "X: " + std::string(room - lines.size() - 5, 'x') + "\r\n";
  CHECK(Client(server, Head("GET /", lines)).Reply() == expected);
}

TEST_CASE("a body may have 4 MiB, however it is sent", "[pprof][http]") {
  const TestServer server;
  const std::string body(kBody + GENERATE(0, 1), 'x');
  const std::string expected = body.size() <= kBody ? "200 4194304" : "413";
  CHECK(Client(server, WithBody("POST /", body)).Reply() == expected);
  CHECK(Client(server, WithBody("GET /", body)).Reply() == expected);
  CHECK(Client(server, WithBody("POST /", Gzip(body), "Content-Encoding: gzip\r\n")).Reply() ==
        expected);
  const std::string chunks = "400000\r\n" + body.substr(0, kBody) + "\r\n" +
                             (body.size() > kBody ? "1\r\nx\r\n" : "0\r\n\r\n");
  CHECK(Client(server, Head("POST /", "Transfer-Encoding: chunked\r\n") + chunks).Reply() ==
        expected);
}

TEST_CASE("a refusal does not wait for the body, and a fault is a status", "[pprof][http]") {
  const TestServer server;
  const auto reply = [&](const std::string& request) { return Client(server, request).Reply(); };
  CHECK(reply(Head("POST /", "Content-Length: 99999999999\r\n")) == "413");
  CHECK(reply(Head("POST /refused", "Content-Length: 9\r\n")) == "403");
  CHECK(reply(Head("GET /refused", "Content-Length: 9\r\n")) == "403");
  CHECK(reply(WithBody("DELETE /refused", "body")) == "403");
  CHECK(reply(WithBody("POST /", "plain", "Content-Encoding: gzip\r\n")) == "400");
  CHECK(reply(WithBody("POST /", "plain", "Content-Encoding: other\r\n")) == "415");
  CHECK(reply(Head("GET /throw")) == "500");
  CHECK(reply(Head("HEAD /")) == "200 ");
  CHECK(reply(Head("GET /") + Head("GET /throw")) == "200 0");
}

TEST_CASE("the 33rd connection displaces the oldest that waits, or is told 503", "[pprof][http]") {
  TestServer server;
  std::list<Client> busy;
  for (int i = 0; i < kConnections - 2; ++i) busy.emplace_back(server, Head("GET /wait"));
  REQUIRE(server.AwaitWaiting(kConnections - 2));
  const Client older(server, "GET /"), newer(server, "GET /");
  busy.emplace_back(server, Head("GET /wait"));
  CHECK(older.Reply() == "closed");
  newer.Send(Head("wait"));
  REQUIRE(server.AwaitWaiting(kConnections));
  CHECK(Client(server, Head("GET /")).Reply() == "503");

  server.Release();
  CHECK(newer.Reply() == "200 0");
  for (const Client& client : busy) CHECK(client.Reply() == "200 0");
  CHECK(Client(server, Head("GET /")).Reply() == "200 0");
}

TEST_CASE("a client that does not take its answer in time is cut off", "[pprof][http]") {
  TestServer server(1s);
  const Client client(server, Head("GET /large"));
  REQUIRE(client.AwaitInput());
  server.Drain();  // Until the connection has been dropped.
  CHECK(client.ReadAll().size() < 64 << 20);
}

}  // namespace
}  // namespace tally::pprof
