"""debuginfod.py FOLDER COMMAND...: runs a command while a server on loopback has the folder.
If there is no such folder, the server refuses connections."""

import functools
import http.server
import os
import subprocess
import sys
import threading

handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=sys.argv[1])
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler, bind_and_activate=False)
server.server_bind()
if os.path.isdir(sys.argv[1]):
    server.server_activate()
    threading.Thread(target=server.serve_forever, daemon=True).start()
os.environ.update(DEBUGINFOD_URLS=f"http://127.0.0.1:{server.server_port}", no_proxy="*")
sys.exit(subprocess.call(sys.argv[2:]))
