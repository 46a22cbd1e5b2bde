"""The figures that doc/pprof.md promises, summed in the plainest way.

Figures are tables by their kind. A table's keys are tuples: a function's name; a caller's and a
callee's for an edge; a name, a file's base name and a number for a line; all four for a call site.
"""

import copy
import re
from collections import Counter, defaultdict
from os.path import basename

from cases import SYSTEM_HEADER, Frame, Function

OUTSIDE = Frame(Function("[outside your code]", "", 0, False, False), "", 0, False)


def new_figures():
    return defaultdict(Counter)


def functions_in(kind, key):
    return key[:1] if kind.startswith("line") else (key[0], key[-1])


def matches(pattern, frame):
    return bool(re.search(pattern, frame.function.name) or
                frame.file and re.search(pattern, f"{frame.file}:{frame.line}"))


def is_foreign(frame, filters):
    return "own" in filters and frame.function.file == SYSTEM_HEADER


def is_hidden(frame, filters):
    return (is_foreign(frame, filters) or "hide" in filters and matches(filters["hide"], frame) or
            "show" in filters and not matches(filters["show"], frame))


def signed_samples(case):
    """Those of the chosen threads, each with -1 if it is the base's."""
    wanted = case.filters.get("tagfocus", "").partition("=")[2].split(",")
    for sign, samples in (1, case.samples), (-1, case.base):
        for sample in samples:
            if (("tagfocus" not in case.filters or sample.thread and sample.thread in wanted) and
                    sample.thread != case.filters.get("tagignore")):
                yield sign, sample


def filtered(frames, filters):
    """The frames that are shown, or None if the stack is left out."""
    frames = [frame for frame in frames if not (frame.is_inlined and "noinlines" in filters)]
    found = {name: [depth for depth, frame in enumerate(frames) if matches(filters[name], frame)]
             for name in ("focus", "ignore", "show_from", "prune_from") if name in filters}
    if found.get("ignore") or found.get("focus") == [] or found.get("show_from") == []:
        return None
    leaf = min(found.get("prune_from") or [0])
    root = max(found.get("show_from") or [len(frames)])
    shown = [frame for frame in frames[leaf:root + 1] if not is_hidden(frame, filters)]
    is_outside = not shown and any(is_foreign(frame, filters) for frame in frames)
    return [OUTSIDE] if is_outside and not is_hidden(OUTSIDE, filters) else shown


def stacks_of(case):
    """Pairs of a value and its frames."""
    for sign, sample in signed_samples(case):
        frames = None if sample.is_call else filtered(sample.frames, case.filters)
        if frames and sample.values[case.value]:
            yield sign * sample.values[case.value], frames


def place_of(frame):
    return frame.function.name, basename(frame.file), frame.line


def add_once(table, keys, value):
    for key in set(keys):
        table[key] += value


def pairs(frames):
    """Each caller with its callee."""
    return list(zip(frames[1:], frames))


def edge_of(pair):
    return pair[0].function.name, pair[1].function.name


def site_of(pair):
    return (*place_of(pair[0]), pair[1].function.name)


def value_sums(case, counted_edges):
    """A counted edge also has the value of the stacks where other code lies between its ends."""
    figures = new_figures()
    for value, frames in stacks_of(case):
        names = [(frame.function.name,) for frame in frames]
        figures["flat"][names[0]] += value
        add_once(figures["cum"], names, value)
        figures["line flat"][place_of(frames[0])] += value
        add_once(figures["line cum"], map(place_of, frames), value)
        across = pairs([frame for frame in frames if frame.function.is_counted])
        steps = pairs(frames) + [pair for pair in across if edge_of(pair) in counted_edges]
        add_once(figures["edge"], map(edge_of, steps), value)
        add_once(figures["site"], map(site_of, steps), value)
        add_once(figures["direct edge"], map(edge_of, pairs(frames)), value)
    return figures


def classic_sums(case):
    """Without calls, --text and --dot give inlined copies their own rows, as gperftools does."""
    figures = new_figures()
    for value, frames in stacks_of(case):
        names = [frame.function.name + " (inline)" * frame.is_inlined for frame in frames]
        figures["flat"][names[0],] += value
        add_once(figures["cum"], zip(names), value)
        add_once(figures["edge"], zip(names[1:], names), value)
    return figures


def classic_list_sums(case):
    """And --list has inlined code as flat on the line of its call."""
    figures = new_figures()
    for value, frames in stacks_of(case):
        host = next((i for i, frame in enumerate(frames) if not frame.is_inlined), len(frames))
        add_once(figures["flat"], [(each.function.name,) for each in frames[:host + 1]], value)
        add_once(figures["line flat"], map(place_of, frames[:host + 1]), value)
    return figures


def callgrind_sums(case):
    """Its edges pass over what is not instrumented, and each is the sum of its call sites."""
    figures = new_figures()
    for value, frames in stacks_of(case):
        first = next((i for i, each in enumerate(frames) if each.function.is_counted), len(frames))
        kept = frames[:first] + [frame for frame in frames[first:] if frame.function.is_counted]
        for caller, _, _, callee in set(map(site_of, pairs(kept))):
            figures["edge"][caller, callee] += value
    return figures


def call_sums(case):
    """Those of edges and sites lack the calls that hidden functions made."""
    figures = new_figures()
    for sign, sample in signed_samples(case):
        calls = sign * sample.values["calls"]
        figures["total calls"][()] += calls
        if not calls or is_hidden(sample.frames[0], case.filters):
            continue
        figures["calls"][sample.frames[0].function.name,] += calls
        for pair in pairs(sample.frames)[:1]:
            figures["edge calls"][edge_of(pair)] += calls
            figures["site calls"][site_of(pair)] += calls
    return figures


def whole_run_sums(case):
    """What is divided by the calls, which these filters cannot narrow."""
    whole = copy.copy(case)
    whole.filters = {name: value for name, value in case.filters.items()
                     if name not in ("focus", "ignore", "show_from", "prune_from")}
    return value_sums(whole, set())


def total(case):
    return (sum(sample.values[case.value] for sample in case.samples) -
            sum(sample.values[case.value] for sample in case.base))
