"""terminal.py [KEYS EXPECTED]... -- COMMAND...: runs COMMAND on a terminal, types each KEYS at its
prompt, waits for EXPECTED, and exits as COMMAND does. KEYS may hold Python's escapes."""

import os
import pty
import select
import sys
import termios
import time

split = sys.argv.index("--")
steps, command = sys.argv[1:split], sys.argv[split + 1:]
child, terminal = pty.fork()
if child == 0:
    os.environ["TERM"] = "xterm"
    os.execvp(command[0], command)
screen = b""


def expect(text: bytes) -> None:
    global screen
    while text not in screen:
        if not select.select([terminal], [], [], 60)[0]:
            sys.exit(f"expected {text!r}, but the terminal shows {screen!r}")
        screen += os.read(terminal, 4096)
    screen = screen[screen.index(text) + len(text):]


for keys, expected in zip(steps[::2], steps[1::2]):
    expect(b"(pprof) ")
    while termios.tcgetattr(terminal)[3] & termios.ICANON:  # The editor has not begun to read.
        time.sleep(0.01)
    os.write(terminal, keys.encode().decode("unicode_escape").encode())
    expect(expected.encode())
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
