"""Shows that ten times the sound takes ten times as long in the same memory.

    python benchmarks/streams.py [--minutes N]

Each length is a whole `dspsim run` process, from a WAV file through a small denoiser with carried state to a WAV file.
The peer is a plain loop over `execute` in this process, on the same sound in memory. Both must give the same samples.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from tables import print_header, print_row
from timing import python_process

import dspsim

MODEL = Path(__file__).parents[1] / "tests" / "data" / "exported" / "denoiser.pte"
RATE, FRAME = 16_000, 160


def plain_loop(sound: np.ndarray) -> np.ndarray:
    method, state = dspsim.load(MODEL).load_method(), np.zeros((1, 24), np.float32)
    frames = (sound / np.float32(32768)).reshape(-1, 1, FRAME)
    for frame in frames:
        frame[...], state = method.execute([frame, state])
    return np.rint(frames.ravel() * 32768).astype(np.int16)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=int, default=6, help="the shorter length")
    args = parser.parse_args()
    print_header("Minutes of sound", "Whole process, s", "Peak memory, MiB", "Loop, s")
    for minutes in (args.minutes, 10 * args.minutes):
        sound = np.random.default_rng(0).integers(-20_000, 20_000, minutes * 60 * RATE, np.int16)
        with tempfile.TemporaryDirectory() as folder:
            soundfile.write(f"{folder}/in.wav", sound, RATE)
            options = ["-i", f"{folder}/in.wav", "--frames", "--carry", "1=1", "-o", f"{folder}/out.wav"]
            seconds, peak = python_process("-m", "dspsim", "run", str(MODEL), *options)
            started = time.perf_counter()
            expected = plain_loop(sound)
            loop_seconds = time.perf_counter() - started
            assert np.array_equal(soundfile.read(f"{folder}/out.wav", dtype="int16")[0], expected)
        print_row(minutes, f"{seconds:.2f}", f"{peak / 2**20:.0f}", f"{loop_seconds:.2f}")


if __name__ == "__main__":
    main()
