"""One whole process, with its children."""

import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import psutil


class Measured(NamedTuple):
    code: int
    printed: str
    seconds: float
    megabytes: float


def measured(words, folder):
    with tempfile.TemporaryFile("w+") as out:
        started, peak = time.perf_counter(), 0
        command = [sys.executable, *map(str, words)]
        process = psutil.Popen(command, cwd=folder, stdout=out, stderr=subprocess.DEVNULL)
        while True:
            try:
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(True)]))
                code = process.wait(0.03)
                break
            except (psutil.TimeoutExpired, psutil.NoSuchProcess):
                continue
        seconds = time.perf_counter() - started
        out.seek(0)
        return Measured(code, out.read(), seconds, peak / 2**20)
