"""What tests do differently on Windows, and marks for those that run only there or only elsewhere."""

import ctypes.util
import os
import signal
import tempfile
import threading
import time
from contextlib import contextmanager

import pytest

WINDOWS = os.name == "nt"
C_LIBRARY = "ucrtbase" if WINDOWS else None  # for ctypes.CDLL, which takes None for the process itself
MATHS_LIBRARY = C_LIBRARY or ctypes.util.find_library("m")
SANITIZED = hasattr(ctypes.CDLL(C_LIBRARY), "__asan_init")


def needs_posix(what):
    return pytest.mark.skipif(WINDOWS, reason=f"needs POSIX: {what}")


def needs_windows(what):
    return pytest.mark.skipif(not WINDOWS, reason=f"needs Windows: {what}")


def _can_link():
    """Windows allows it only to some users, and Wine reports success without making one."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            os.symlink("target", link := os.path.join(folder, "link"))
        except OSError:
            return False
        return os.path.islink(link)


HAS_LINKS = _can_link()
needs_links = pytest.mark.skipif(not HAS_LINKS, reason="needs symbolic links")


@contextmanager
def room_for(size):
    """As on a disk that is full once a file has this many bytes."""
    resource = pytest.importorskip("resource", reason="needs POSIX: a limit on the size of files")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def press_ctrl_c():
    """From another thread than the main one. Windows, too, runs the handler on a thread of its own."""
    if WINDOWS:
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@contextmanager
def ctrl_c_after(cpu_seconds):
    """Counts the process's own time, so that a busy machine does not bring it forward."""
    due, ended = time.process_time() + cpu_seconds, threading.Event()

    def watch():
        while not ended.wait(0.01):
            if time.process_time() >= due:
                return press_ctrl_c()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
