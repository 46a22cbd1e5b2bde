"""server.py PROGRAM CPU HEAP -- COMMAND...: runs COMMAND with @ replaced by the address of a
server on loopback that speaks gperftools' protocol, and PORT by its port. Requests are logged to
the file `requests`.

The same port speaks TLS, with the key and certificate in `server.pem`. It is also a proxy, which
answers for every host itself. /to/URL redirects to URL."""

import http.server
import socket
import ssl
import subprocess
import sys
import threading
import time

program, cpu, heap, _, *command = sys.argv[1:]


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


class Handler(http.server.BaseHTTPRequestHandler):
    def setup(self) -> None:
        if self.request.recv(1, socket.MSG_PEEK) == b"\x16":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain("server.pem")
            self.request = context.wrap_socket(self.request, server_side=True)
        super().setup()

    def answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self) -> None:
        self.send_response(403 if self.path.startswith("forbidden.") else 200)
        self.end_headers()
        self.setup()
        self.handle()

    def do_GET(self) -> None:
        kind = self.path.partition("?")[0].rpartition("/pprof/")[2]
        pages = {"profile": read(cpu), "heap": read(heap), "symbol": b"num_symbols: 1\n",
                 "cmdline": program.encode() + b"\0-v"}
        if "/to/" in self.path:
            self.send_response(302)
            self.send_header("Location", self.path.partition("/to/")[2])
            self.end_headers()
        elif kind == "busy":
            self.answer(409, b"another profile is being taken\n")
        elif kind == "cut":
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\nx")
        elif kind == "other":
            self.wfile.write(b"another protocol\r\n")
        elif kind == "slow":
            self.send_response(200)
            self.end_headers()
            while self.wfile.write(b"x"):
                time.sleep(0.1)
        else:
            self.answer(200 if kind in pages else 404, pages.get(kind, b""))

    def do_POST(self) -> None:
        addresses = self.rfile.read(int(self.headers["Content-Length"])).split(b"+")
        self.answer(200, b"".join(address + b"\t_ZN6remote4nameEv\n" for address in addresses))

    def log_message(self, *_: object) -> None:
        with open("requests", "a") as log:
            print(self.command, self.path, *self.headers.get_all("Authorization", []), file=log)


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.handle_error = lambda *_: None
threading.Thread(target=server.serve_forever, daemon=True).start()
port = str(server.server_port)
sys.exit(subprocess.call([w.replace("@", "127.0.0.1:PORT").replace("PORT", port) for w in command]))
