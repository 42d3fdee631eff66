"""Ctrl-C ends a command within a second, whatever it was doing.

Python raises KeyboardInterrupt only between its own instructions, and drops it inside a callback
or a finaliser. So the command gets a moment to unwind, and then a thread ends the process.
"""

import os
import signal
import socket
import sys
import threading
import time
from typing import Any, NoReturn

from prudent.formats.atomic import discard_drafts

GRACE_SECONDS = 0.6
STATUS = 130


class Interruption:
    def __init__(self) -> None:
        self.asked = False
        self._unsaid = threading.Lock()

    def watch(self) -> None:
        if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # as in a background job
            return
        self._heard, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        signal.set_wakeup_fd(self._bell.fileno())
        signal.signal(signal.SIGINT, self._raise_once)
        threading.Thread(target=self._enforce, daemon=True).start()

    def exit(self) -> NoReturn:
        self._say()
        sys.exit(STATUS)

    def _raise_once(self, *_: Any) -> None:
        if not self.asked:  # a second Ctrl-C would interrupt the clearing up
            self.asked, sys.unraisablehook = True, lambda _: None
            raise KeyboardInterrupt

    def _say(self) -> None:
        if self._unsaid.acquire(blocking=False):
            cursor = "\x1b[?25h" * sys.stderr.isatty()  # a progress bar hides it
            print(f"{cursor}Interrupted.", file=sys.stderr, flush=True)

    def _enforce(self) -> None:
        while self._heard.recv(1) != bytes([signal.SIGINT]):
            pass
        time.sleep(GRACE_SECONDS)
        try:
            discard_drafts()
            if processes := sys.modules.get("multiprocessing"):
                for child in processes.active_children():
                    child.kill()
            self._say()
        finally:
            os._exit(STATUS)
