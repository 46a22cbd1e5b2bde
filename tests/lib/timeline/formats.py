"""Readers that hold the two exports to their formats: Chrome's "Trace Event Format" as Perfetto
imports it, and speedscope's file-format-spec.ts."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal


@dataclass
class Slice:
    name: str
    category: str
    start: int  # In nanoseconds.
    end: int
    track: str
    arguments: dict
    parent: "Slice" = field(default=None, repr=False)

    @property
    def length(self):
        return self.end - self.start

    @property
    def path(self):
        return (self.parent.path if self.parent else []) + [self.name]


def read_trace(text):
    """The complete events, each with the one that it is nested in."""
    trace = json.loads(text, parse_float=Decimal)
    assert trace["displayTimeUnit"] in ("ms", "ns")
    names, by_track = {}, defaultdict(list)
    for event in trace["traceEvents"]:
        assert event["ph"] in "XM" and isinstance(event["name"], str), event
        assert isinstance(event["pid"], int) and isinstance(event["tid"], int), event
        track = event["pid"], event["tid"]
        if event["ph"] == "X":
            assert event["ts"] >= 0 and event["dur"] >= 0, event
            by_track[track].append(event)
        elif event["name"] == "thread_name":
            assert track not in names, event
            names[track] = event["args"]["name"]
    slices = []
    for track, events in by_track.items():
        stack = []
        for event in sorted(events, key=lambda each: (each["ts"], -each["dur"])):
            start, end = int(event["ts"] * 1000), int((event["ts"] + event["dur"]) * 1000)
            while stack and stack[-1].end <= start and stack[-1].end < end:
                stack.pop()
            assert not stack or end <= stack[-1].end, f"{event} overlaps {stack[-1]}"
            stack.append(Slice(event["name"], event["cat"], start, end, names[track], event["args"],
                               stack[-1] if stack else None))
            slices.append(stack[-1])
    return slices


def read_speedscope(text):
    """By each profile's name: its paths from the root, each with a length or a weight."""
    file = json.loads(text)
    assert file["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    frames = [frame["name"] for frame in file["shared"]["frames"]]
    assert file["profiles"] and all(isinstance(name, str) for name in frames)
    profiles = {}
    for profile in file["profiles"]:
        assert profile["unit"] in ("none", "nanoseconds", "microseconds", "milliseconds", "seconds",
                                   "bytes")
        rows = profiles[profile["name"]] = []
        if profile["type"] == "sampled":
            assert len(profile["samples"]) == len(profile["weights"])
            assert sum(profile["weights"]) == profile["endValue"] - profile["startValue"]
            for stack, weight in zip(profile["samples"], profile["weights"]):
                assert weight >= 0
                rows.append(([frames[frame] for frame in stack], weight))
            continue
        assert profile["type"] == "evented"
        stack, now = [], profile["startValue"]
        for event in profile["events"]:
            assert now <= event["at"] <= profile["endValue"], event
            now = event["at"]
            if event["type"] == "O":
                stack.append(event)
                continue
            assert event["type"] == "C" and event["frame"] == stack[-1]["frame"], event
            rows.append(([frames[each["frame"]] for each in stack], now - stack[-1]["at"]))
            stack.pop()
        assert not stack
    return profiles
