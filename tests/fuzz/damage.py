"""Mutations that know nothing of a program: of bytes, of a FlatBuffer's fields, of text, of JSON and of NumPy files."""

import io
import pickle
import re
import struct
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np

from dspsim.formats.flatbuffer import BufferReader
from fuzz import values

_TOKEN = re.compile(rb"\d+|[A-Za-z_]+|\s+|.", re.DOTALL)
_ODD_TOKENS = [
    *b"""nan inf -inf 1e999 1e-999 0x 0x1p99999 -0 1. . - + , ; : :: x * = == / /* */ // # " ' \\ [ ] { } ( ) % null
    true \\u0000 \\ud800 \x00 \xff \x1b[2J \xef\xbb\xbf \xc2\xb2 \xd9\xa3 \xe2\x80\xa8 \xc4\xb0""".split(),
    *(b"", b" ", b"\n", b"\r", b"\t", b"9" * 25, b"9" * 5000, b"[" * 2000, b"a" * 3000),
]


class Flat:
    """A FlatBuffer, with the places of its fields."""

    def __init__(self, data, read):
        self.data, self.fields = data, _fields_of(read, data)


def saved(name, data):
    """Writes a mutant into the current folder."""
    Path(name).write_bytes(data)
    return name


def repeats(rng):
    return range(rng.choice([1, 1, 1, 1, 2, 2, 3, 6]))


def of_bytes(rng, data):
    data = bytearray(data)
    for _ in repeats(rng):
        at, length = (
            rng.randrange(min(len(data), rng.choice([128, 1 << 30, 1 << 30])) + 1),
            rng.choice([1, 2, 4, 8, 40]),
        )
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = rng.randbytes(length)
            case 3:
                source = rng.randrange(len(data) + 1)
                data[at : at + length] = data[source : source + length]
            case 4 | 5:
                data[at & ~3 : (at & ~3) + 4] = (values.integer(rng) % 2**32).to_bytes(4, "little")
            case _:
                data[at : at + 1] = bytes(byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1])
    return bytes(data)


def _fields_of(read, data):
    """The position and type of each number that `read` takes from a FlatBuffer, or from one nested in it."""
    found, scalar, array = {}, BufferReader.scalar, BufferReader.array

    def note(reader, code, start, count):
        base = 0 if len(reader.data) == len(data) else data.index(reader.data)
        found.update({base + start + i * struct.calcsize(code): code for i in range(count)})

    with (
        mock.patch.object(BufferReader, "scalar", lambda r, code, at: note(r, code, at, 1) or scalar(r, code, at)),
        mock.patch.object(BufferReader, "array", lambda r, code, at, n: note(r, code, at, n) or array(r, code, at, n)),
    ):
        read(data)
    # Offsets are the most numerous, and their mutants seldom get past the reader.
    return [(at, code) for at, code in found.items() for _ in range(1 if code in "IH" else 4)]


def of_flat(rng, flat):
    return _of_fields(rng, flat.data, flat.fields) if rng.random() < 0.65 else of_bytes(rng, flat.data)


def _of_fields(rng, data, fields):
    data = bytearray(data)
    for _ in repeats(rng):
        at, code = rng.choice(fields)
        (old,), width = struct.unpack_from("<" + code, data, at), struct.calcsize(code)
        if code == "d":
            struct.pack_into("<d", data, at, values.real(rng, old))
        else:
            new = values.integer(rng, 1 if code == "f" else int(old))
            data[at : at + width] = (new % 256**width).to_bytes(width, "little")
    return bytes(data)


def of_text(rng, data, donor):
    """`donor` is another text of the same language."""
    tokens, others = _TOKEN.findall(data) or [b""], _TOKEN.findall(donor) or [b""]
    numbers = [at for at, token in enumerate(tokens) if token.isdigit()]
    words = [at for at, token in enumerate(tokens) if token[:1].isalpha()]
    for _ in repeats(rng):
        at, roll = rng.randrange(len(tokens)), rng.random()
        if roll < 0.45 and numbers:
            tokens[rng.choice(numbers)] = b"%d" % values.integer(rng, rng.randrange(9))
        elif roll < 0.6 and words:
            tokens[rng.choice(words)] = rng.choice([token for token in others if token[:1].isalpha()] or others)
        elif roll < 0.85:
            tokens[at] = rng.choice(_ODD_TOKENS) + tokens[at] * rng.randrange(2)
        else:
            start = rng.randrange(len(others))
            tokens[at] += b"".join(others[start : start + rng.choice([2, 6, 30])])
    return b"".join(tokens)


def of_text_file(rng, data, donor):
    """Of its lines, its bytes or its tokens."""
    roll = rng.random()
    if roll < 0.2:
        return b"".join(of_items(rng, data.splitlines(True), donor.splitlines(True) or [b""]))
    return of_bytes(rng, data) if roll < 0.4 else of_text(rng, data, donor)


def seldom(rng, word):
    """An option's value, now and then damaged. No shell passes a NUL."""
    if rng.random() < 0.93:
        return word
    return of_text(rng, word.encode(), b"0 x=1.2,K@+").replace(b"\0", b"").decode(errors="surrogateescape")


def of_items(rng, items, donors):
    """Drops, repeats or brings in whole items, such as lines."""
    items = list(items)
    for _ in repeats(rng):
        at = rng.randrange(len(items) + 1)
        items[at : at + rng.choice([0, 0, 1, 1, 5])] = rng.choices(donors, k=rng.choice([0, 1, 1, 3]))
    return items


def of_json(rng, document, donor):
    root, others = [_copied(document)], _places([donor])
    for _ in repeats(rng):
        places = _places(root)
        (holder, key), (other_holder, other_key) = rng.choice(places), rng.choice(rng.choice([places, others]))
        old, other, roll = holder[key], _copied(other_holder[other_key]), rng.random()
        if roll < 0.5 and isinstance(old, bool | int | float | str):
            holder[key] = _like(rng, old, [h[k] for h, k in places if isinstance(h[k], str)])
        elif roll < 0.6 and holder is not root:
            del holder[key]
        elif roll < 0.7 and isinstance(old, dict):
            old[str(other_key)] = other
        elif roll < 0.7 and isinstance(old, list):
            old.insert(rng.randint(0, len(old)), _copied(rng.choice(old)) if old else other)
        elif roll < 0.85:
            holder[key] = other
        else:
            odd = [None, True, "", "\0", "\ud800", [], {}, [old], [[]], {"": old}, 10**30, 10**400, values.real(rng)]
            holder[key] = rng.choice(odd)
    return root[0]


def _copied(value):
    return pickle.loads(pickle.dumps(value))  # many times as fast as deepcopy


def _places(root):
    found, holders = [], [root]
    for holder in holders:
        for key, value in holder.items() if type(holder) is dict else enumerate(holder[:24]):
            found.append((holder, key))
            if type(value) in (dict, list):
                holders.append(value)
    return found


def _like(rng, old, strings):
    if not isinstance(old, str):
        return not old if isinstance(old, bool) else values.integer(rng, old) if type(old) is int else values.real(rng)
    if "\n" in old:  # a stack trace
        return of_text_file(rng, *[old.encode(errors="replace")] * 2).decode(errors="surrogateescape")
    if "[" in old:
        return re.sub(r"\d+(?=[],])", lambda size: rng.choice([size[0], str(values.integer(rng, 4))]), old)
    return rng.choice([rng.choice(strings), rng.choice(strings), rng.choice(values.DTYPES).name])


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def of_npy(rng, data):
    roll, header = rng.random(), data[10 : data.index(b"\n", 10)].strip()
    if roll < 0.3:
        return of_bytes(rng, data)
    if roll < 0.6:
        header = of_text(rng, header, b"'<U1' '>i4' 'O' [('a', '|V2')] True 'c8' 'M8[s]'")
        return data[:8] + min(len(header), 65535).to_bytes(2, "little") + header + data[data.index(b"\n", 10) + 1 :]
    old = np.load(io.BytesIO(data))
    dtype = rng.choice([old.dtype, old.dtype, rng.choice(values.DTYPES)])
    array = values.array(rng, dtype, rng.choice([old.shape, old.shape, values.shape(rng)]))
    odd = rng.choice([">f4", "U2", "S1", "c8", "M8[s]", "m8[s]", "V3", "g", "i1,i1"])
    return npy(array if roll < 0.9 else np.zeros(array.shape, odd))


def members_of(path):
    with zipfile.ZipFile(path) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def of_archive(rng, members):
    return of_bytes(rng, archive(members, rng.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])))


def archive(members, compression=zipfile.ZIP_STORED):
    """A zip file with valid checksums, so that damage to a member gets past them."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
        for name, data in members.items():
            zipped.writestr(zipfile.ZipInfo(name), data, compression)
    return file.getvalue()
