"""Writes a case's sources, and its profiles as symbolized profile.proto (doc/formats.md)."""

from cases import FUNCTION_LINES, MILLISECOND

UNITS = dict(samples="count", cpu="nanoseconds", calls="count", wall="nanoseconds")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    return b"".join(varint(tag << 3) + varint(value) if isinstance(value, int)
                    else varint(tag << 3 | 2) + varint(len(value)) + value
                    for tag, value in fields)


def number_in(table, key):
    """From 1, in the order of first use."""
    return table.setdefault(key, len(table) + 1)


def encode(samples, has_calls):
    strings, functions, locations = {"": 1}, {}, {}
    types = [name for name in UNITS if has_calls or name != "calls"]

    def string(text):
        return number_in(strings, text) - 1

    def location_ids(sample):
        """A callee's location is its function's entry, from which no call is made."""
        frames = sample.frames
        ends = [depth + 1 for depth, frame in enumerate(frames) if not frame.is_inlined]
        return [number_in(locations, (frames[begin:end], sample.is_call and begin == 0))
                for begin, end in zip([0] + ends, ends)]

    def function_id(frame):
        number_in(functions, (frame.function, frame.function.file))  # Its own file comes first.
        return number_in(functions, (frame.function, frame.file))

    def value_type(name):
        return message((1, string(name)), (2, string(UNITS[name])))

    fields = [(1, value_type(name)) for name in types]
    for sample in samples:
        labels = [("thread", sample.thread)] * bool(sample.thread)
        labels += [("caller", "unknown")] * sample.is_from_unknown
        fields.append((2, message(
            *((1, each) for each in location_ids(sample)),
            *((2, sample.values[name]) for name in types),
            *((3, message((1, string(key)), (2, string(text)))) for key, text in labels))))
    fields.append((3, message((1, 1), (2, 0x1000), (3, 0x100000), (5, string("/absent/app")))))
    for (frames, _), number in locations.items():
        lines = [(4, message((1, function_id(frame)), (2, frame.line))) for frame in frames]
        fields.append((4, message((1, number), (2, 1), (3, 0x1000 + 16 * number), *lines)))
    for (function, file), number in functions.items():
        fields.append((5, message((1, number), (2, string(function.name)), (4, string(file)),
                                  (5, function.line), (100, functions[function, function.file]))))
    fields += [(11, value_type("cpu")), (12, 10 * MILLISECOND), (13, string("tallyprof 1")),
               (14, string("cpu"))]
    return message(*fields, *((6, text.encode()) for text in strings))


def write_files(case):
    (case.folder / "run.pb").write_bytes(encode(case.samples, case.has_calls))
    (case.folder / "base.pb").write_bytes(encode(case.base, case.has_calls))
    body = "  step();\n" * (FUNCTION_LINES - 1)
    source = "".join(f"void {function.name}() {{\n{body}}}\n" for function in case.functions)
    for name in "a.c", "b.c", "included.inc":
        (case.folder / name).write_text(source)
