"""server.py PROGRAM CPU HEAP -- COMMAND...: runs COMMAND with @ replaced by the address of a
server on loopback that speaks gperftools' protocol. Requests are logged to the file `requests`."""

import http.server
import subprocess
import sys
import threading
import time

program, cpu, heap, _, *command = sys.argv[1:]


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        kind = self.path.partition("?")[0].rpartition("/pprof/")[2]
        pages = {"profile": read(cpu), "heap": read(heap), "symbol": b"num_symbols: 1\n",
                 "cmdline": program.encode() + b"\0-v"}
        if kind == "busy":
            self.answer(409, b"another profile is being taken\n")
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
            print(self.command, self.path, file=log)


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.handle_error = lambda *_: None
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.call([w.replace("@", f"127.0.0.1:{server.server_port}") for w in command]))
