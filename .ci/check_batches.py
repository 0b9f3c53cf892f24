"""Expands upstream's benchdnn batch files, and compares each one's count and SHA-256 with upstream's own.

usage: check_batches.py FOLDER    the folder holds the batch files and expansion.json
"""

import hashlib
import json
import sys
from pathlib import Path

import dspsim
from dspsim import onednn


def fault(folder: Path, expected: dict) -> str:
    """Empty if the file expands as recorded."""
    try:
        lines = [str(problem) for problem in onednn.expand(expected["driver"], folder / expected["file"])]
    except dspsim.Error as error:
        return str(error)
    if len(lines) != expected["count"]:
        return f"{len(lines)} problems, expected {expected['count']}"
    for index, line in expected["samples"].items():
        if lines[int(index)] != line:
            return f"problem {index} is {lines[int(index)]!r}, expected {line!r}"
    digest = hashlib.sha256("".join(line + "\n" for line in lines).encode()).hexdigest()
    return "" if digest == expected["sha256"] else f"SHA-256 {digest}, expected {expected['sha256']}"


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    files = json.loads((folder / "expansion.json").read_text())
    failed = 0
    for expected in files:
        if cause := fault(folder, expected):
            failed += 1
            print(f"FAILED {expected['file']}: {cause}")
    print(f"{len(files) - failed} batch files passed, {failed} failed ({sum(f['count'] for f in files)} problems)")
    return 1 if failed or not files else 0


if __name__ == "__main__":
    sys.exit(main())
