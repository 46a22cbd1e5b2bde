"""Reads figures, as sums.py describes them, from each of pprof's outputs."""

import json
import re
from os.path import basename

from cases import MILLISECOND
from sums import add_once, new_figures

NO_CALLER = {"(root)", "(unknown caller)", None}
NANOSECONDS = {"": 0, "ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
MARKS = re.compile(r" \((inline|partial-inline|through code that is not instrumented)\)$")


def number(text):
    """With --unit=ms, every figure is printed in full. None for a count that is not known."""
    if text in ("-", "unknown"):
        return None
    if text.endswith("ms"):
        return int(text[:-2]) * MILLISECOND
    return 0 if text == "." else int(text)


def read_json(text):
    report, figures = json.loads(text), new_figures()
    figures["total"][()] = report["total"]
    figures["total calls"][()] = report["total_calls"]
    names = {function["id"]: function["name"] for function in report["functions"]}
    for function in report["functions"]:
        for kind in "flat", "cum", "calls", "library_calls", "base_calls", "calls_from_unknown":
            figures[kind.replace("_", " ")][function["name"],] = function.get(kind)
    for edge in report["edges"]:
        if edge["caller"] not in NO_CALLER:
            figures["edge"][edge["caller"], edge["callee"]] = edge["cum"]
            figures["edge calls"][edge["caller"], edge["callee"]] = edge["calls"]
    for site in report["call_sites"]:
        figures["site calls"][names[site["caller_id"]], basename(site["file"]), site["line"],
                              names[site["callee_id"]]] = site["calls"]
    return figures


def read_table(text, keeps_marks=False):
    """--text and --top."""
    figures = new_figures()
    row = r"(?m)^ *(\S+) +\S+% +\S+% +(\S+) +\S+% (.*?) *((?:fn\d|\[).*)$"
    for flat, cum, columns, name in re.findall(row, text):
        key = (name if keeps_marks else MARKS.sub("", name),)
        figures["flat"][key], figures["cum"][key] = number(flat), number(cum)
        if columns.strip():
            figures["calls"][key] = number(columns.split()[0])
        if "lib calls" in text:
            figures["library calls"][key] = number(columns.split()[-1])
        if " before " in text:
            figures["base calls"][key] = number(columns.split()[1])
        times = re.findall(r"~0|([\d.]+) (\w?s)\b", columns)
        for kind, (amount, unit) in zip(("flat", "cum"), times):
            figures[f"{kind} per call"][key] = float(amount or 0) * NANOSECONDS[unit]
    return figures


def read_table_of_lines(text):
    table, figures = read_table(text), new_figures()
    for kind in "flat", "cum":
        for (label,), value in table[kind].items():
            name, file, line = re.fullmatch(r"(.*) (\S+):(\d+)", label).groups()
            figures[f"line {kind}"][name, basename(file).strip("?"), int(line)] = value
    return figures


def read_tree(text, side):
    """--tree and --peek. Each edge stands twice, so `side` is "callers" or "callees"."""
    figures = new_figures()
    for block in re.split(r"(?m)^-+\+-+\n", text)[2:-1]:
        rows = [(left.split(), right) for left, right in re.findall(r"(?m)^(.*) \| (.*)$", block)]
        at, (cells, name) = next(each for each in enumerate(rows) if each[1][1][0] != " ")
        figures["flat"][name,], figures["cum"][name,] = number(cells[0]), number(cells[3])
        figures["calls"][name,] = number(cells[5]) if cells[5:] else None
        for cells, label in rows[:at] if side == "callers" else rows[at + 1:]:
            value, calls = number(cells[0]), number(cells[2]) if cells[2:] else None
            if site := re.fullmatch(r" +at (\S+):(\d+)", label):
                key = edge[0], site[1], int(site[2]), edge[1]  # noqa: F821
                figures["site"][key], figures["site calls"][key] = value, calls
            elif "not known" not in label:
                other = MARKS.sub("", label.strip())
                edge = (other, name) if side == "callers" else (name, other)
                if other == "(unknown caller)":
                    figures["calls from unknown"][name,] = calls
                elif other not in NO_CALLER:
                    figures["edge"][edge], figures["edge calls"][edge] = value, calls
    return figures


def read_list(text):
    figures = new_figures()
    for block in text.split("ROUTINE ====================== ")[1:]:
        name, path, flat, cum = re.match(r"(.*) in (\S+)\n *(\S+) +(\S+) Total", block).groups()
        file, line = basename(path).strip("?"), 0
        figures["flat"][name,], figures["cum"][name,] = number(flat), number(cum)
        for row in block.splitlines()[2:]:
            if found := re.match(r" *(\S+) +(\S+) +(\d+): ", row):
                line = int(found[3])
                figures["line flat"][name, file, line] += number(found[1])
                figures["line cum"][name, file, line] += number(found[2])
            elif found := re.match(r" *=> (\S+) calls? of ([^,]+)(,?)", row):
                key = name, file, 0 if found[3] else line, found[2]
                figures["site calls"][key] += number(found[1])
            elif found := re.match(r" *(\S+) calls?\b", row):
                figures["calls"][name,] = number(found[1])
    return figures


def read_dot(text):
    figures, names = new_figures(), {}
    node = (r'(?m)^(N\d+) \[label="(.*?)\\n([-\w]+) \(\S+%\)\\r(?:of (\S+) \(\S+%\)\\r)?'
            r'(?:(\S+) calls?\\r)?"')
    for identifier, name, flat, cum, calls in re.findall(node, text):
        names[identifier] = name = name.replace("\\n", " ")
        figures["flat"][name,], figures["cum"][name,] = number(flat), number(cum or flat)
        figures["calls"][name,] = number(calls or "-")
    edge = r'(?m)^(N\d+) -> (N\d+) \[label="?([-\w]+)(?:\\n([-+\d]+) call)?'
    for caller, callee, value, calls in re.findall(edge, text):
        key = names[caller], names[callee]
        figures["edge"][key], figures["edge calls"][key] = number(value), number(calls or "-")
    return figures


def read_callgrind(text):
    figures, abbreviations = new_figures(), {}
    for block in text.split("\n\n")[1:]:
        *settings, cost = block.strip().splitlines()
        fields = dict(setting.split("=", 1) for setting in settings)
        for field in "fl", "fn", "cfl", "cfn":
            if found := re.fullmatch(r"(\(\d+\)) ?(.*)", fields.get(field, "")):
                fields[field] = abbreviations.setdefault((field[-2:], found[1]), found[2])
        line, value = map(int, cost.split())
        place = fields["fn"], basename(fields["fl"]).strip("?"), line
        if "cfn" not in fields:
            figures["flat"][fields["fn"],] += value
            figures["line flat"][place] += value
            continue
        calls = int(fields["calls"].split()[0])
        figures["calls"][fields["cfn"],] += calls
        if fields["fn"] not in NO_CALLER:
            figures["edge"][fields["fn"], fields["cfn"]] += value
            figures["edge calls"][fields["fn"], fields["cfn"]] += calls
            figures["site calls"][(*place, fields["cfn"])] += calls
    return figures


def sum_stacks(stacks):
    figures = new_figures()
    for value, names in stacks:
        if names:
            figures["flat"][names[0],] += value
        add_once(figures["cum"], zip(names), value)
        add_once(figures["direct edge"], zip(names[1:], names), value)
    return figures


def read_collapsed(text):
    lines = [line.replace("[inline]", "").rsplit(" ", 1) for line in text.splitlines()]
    return sum_stacks((int(value), stack.split(";")[::-1]) for stack, value in lines
                      if stack != "[no frames]")


def read_traces(text):
    blocks = [re.findall(r"(?m)^ *(\S*)   ((?:fn\d|\[).*)$", block)
              for block in re.split(r"(?m)^-+\+-+\n", text)[1:]]
    return sum_stacks((number(rows[0][0]), [MARKS.sub("", name) for _, name in rows])
                      for rows in blocks if rows)
