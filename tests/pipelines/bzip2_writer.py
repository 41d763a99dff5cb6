"""Writes .bz2 blocks field by field, for edge cases that no compressor produces."""

import zlib

BLOCK_MAGIC = f"{0x314159265359:048b}"
END_MAGIC = f"{0x177245385090:048b}"
BIT_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def compute_crc(data):
    return int(f"{zlib.crc32(data.translate(BIT_REVERSED)):032b}"[::-1], 2)


def sort_rotations(block_data):
    """Returns the last column and the origin pointer. Takes quadratic time."""
    order = sorted(range(len(block_data)), key=lambda i: block_data[i:] + block_data[:i])
    return bytes(block_data[i - 1] for i in order), order.index(0)


def invert_block_sort(column, origin):
    next_rows = sorted(range(len(column)), key=column.__getitem__)
    return bytes(column[(origin := next_rows[origin])] for _ in column)


def expand_runs(block_data):
    data, run = bytearray(), 0
    for byte in block_data:
        if run == 4:
            data += data[-1:] * byte
            run = 0
        else:
            run = run + 1 if run and byte == data[-1] else 1
            data.append(byte)
    return bytes(data)


def encode_symbols(column):
    order, symbols, zeros = sorted(set(column)), [], 0
    for byte in [*column, None]:
        if byte == order[0]:
            zeros += 1
            continue
        symbols += [int(digit) for digit in f"{zeros + 1:b}"[:0:-1]]
        zeros = 0
        if byte is not None:
            symbols.append(order.index(byte) + 1)
            order.insert(0, order.pop(order.index(byte)))
    return [*symbols, len(order) + 1]


def assign_codes(lengths):
    codes, space = {}, 0
    for length, symbol in sorted((length, symbol) for symbol, length in enumerate(lengths)):
        codes[symbol] = f"{space >> (32 - length):0{length}b}"
        space += 1 << (32 - length)
    return codes


def encode_value_bitmap(values):
    rows = ["".join("01"[16 * row + i in values] for i in range(16)) for row in range(16)]
    return "".join("01"["1" in row] for row in rows) + "".join(row for row in rows if "1" in row)


def encode_length_deltas(lengths):
    steps = (b - a for a, b in zip([lengths[0], *lengths], lengths, strict=False))
    return "".join("10" * step + "11" * -step + "0" for step in steps)


def encode_block(
    column, origin, *, tables=None, surplus_selectors=0, padding=0, data=None, **fields
):
    """Returns a block's bits. Groups use `tables` round-robin; `fields` override named fields."""
    symbols = encode_symbols(column)
    tables = tables or [[9] * (symbols[-1] + 1)] * 2
    codes = [assign_codes(lengths) for lengths in tables]
    groups = (len(symbols) + 49) // 50 + surplus_selectors
    data = expand_runs(invert_block_sort(column, origin)) if data is None else data
    default_fields = {
        "magic": BLOCK_MAGIC,
        "crc": f"{compute_crc(data):032b}",
        "randomised": "0",
        "origin_bits": f"{origin:024b}",
        "values": encode_value_bitmap(set(column)),
        "table_count": f"{len(tables):03b}",
        "selector_count": f"{groups:015b}",
        "selectors": "".join("1" * min(i, len(tables) - 1) + "0" for i in range(groups)),
        "lengths": "".join(
            f"{t[0]:05b}" + "1011" * padding + encode_length_deltas(t) for t in tables
        ),
        "symbols": "".join(codes[i // 50 % len(codes)][s] for i, s in enumerate(symbols)),
    }
    assert fields.keys() <= default_fields.keys()
    return "".join((default_fields | fields).values())


def encode_block_data(block_data, **options):
    """Returns the bits of a block whose run-length encoded bytes are `block_data`."""
    return encode_block(*sort_rotations(block_data), **options)


def encode_stream(*blocks, level=9):
    crc = 0
    for bits in blocks:
        crc = (crc << 1 | crc >> 31) & 0xFFFFFFFF ^ int(bits[48:80], 2)
    bits = "".join(blocks) + END_MAGIC + f"{crc:032b}"
    bits += "0" * (-len(bits) % 8)
    return b"BZh%d" % level + int(bits, 2).to_bytes(len(bits) // 8, "big")
