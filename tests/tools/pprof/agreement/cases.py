"""Random programs, their profiles, and the options of a report on them."""

import random
from collections import namedtuple
from pathlib import Path

MILLISECOND = 1_000_000
THREADS = ["main", "worker", "timer"]
SYSTEM_HEADER = "/usr/include/absent/header.h"
FUNCTION_LINES = 5

Function = namedtuple("Function", "name file line is_counted is_fast")
Frame = namedtuple("Frame", "function file line is_inlined")
# Frames go from the leaf outwards. A call's are the callee and its callers, and it has none of the
# latter if it is a root or is_from_unknown.
Sample = namedtuple("Sample", "frames thread values is_call is_from_unknown")


def sample_values(samples=0, wall=0, calls=0):
    return dict(samples=samples, cpu=samples * 10 * MILLISECOND, calls=calls,
                wall=wall * MILLISECOND)


class Case:
    """A profile, perhaps a base, and filters: all that one seed stands for."""

    def __init__(self, seed, folder):
        self.random = random.Random(seed)
        self.folder = Path(folder)
        self.has_calls = self.chance(0.75)
        self.functions = [self.make_function(i) for i in range(self.random.randint(2, 10))]
        stacks = [self.make_stack() for _ in range(self.random.randint(1, 25))]
        self.samples = self.make_run(stacks)
        self.comparison = self.random.choice([None, None, "base", "diff_base"])
        self.base = []
        if self.comparison:
            unchanged = [each for each in stacks if self.chance(0.4)]
            self.base = self.make_run(unchanged + [self.make_stack() for _ in stacks[::2]])
        self.filters = self.choose_filters()
        self.value = self.random.choice(["samples", "cpu", "wall"] + ["calls"] * self.has_calls)

    def chance(self, probability):
        return self.random.random() < probability

    def make_function(self, number):
        file = self.random.choice([f"{self.folder}/a.c", f"{self.folder}/b.c"] * 2 +
                                  [SYSTEM_HEADER])
        return Function(f"fn{number}", file, 1 + number * (FUNCTION_LINES + 1),
                        self.has_calls and (number == 0 or self.chance(0.7)), self.chance(0.2))

    def make_stack(self):
        """With so few functions, most deep stacks are recursive."""
        frames = []
        for depth in range(self.random.randint(1, 7)):
            function = self.random.choice(self.functions)
            file = f"{self.folder}/included.inc" if self.chance(0.05) else function.file
            line = function.line + self.random.randrange(FUNCTION_LINES)
            frames.insert(0, Frame(function, file, line, depth > 0 and self.chance(0.3)))
        samples = 0 if self.chance(0.2) else self.random.randint(1, 30)
        return Sample(tuple(frames), self.random.choice(THREADS),
                      sample_values(samples, 10 * samples + self.random.randrange(3)), False, False)

    def make_run(self, stacks):
        """The stacks, the calls that led to each, and a mark for every instrumented function."""
        calls = [call for stack in stacks for call in self.calls_along(stack)]
        marks = [Sample((entry_of(function),), "", sample_values(), True, False)
                 for function in self.functions if function.is_counted]
        return [stack for stack in stacks if any(stack.values.values())] + calls + marks

    def calls_along(self, stack):
        # The same stack makes the same calls in both runs, so that some counts do not change.
        choose = random.Random(repr([frame.line for frame in stack.frames]))
        counted = [frame for frame in stack.frames if frame.function.is_counted]
        for depth, frame in enumerate(counted):
            callers = [each._replace(is_inlined=False)
                       for each in counted[depth + 1:][:choose.choice([1, 1, 3])]]
            if callers and choose.random() < 0.1:
                callers[0] = callers[0]._replace(file=callers[0].function.file, line=0)
            is_from_unknown = frame.function.is_fast and not frame.is_inlined
            yield Sample((entry_of(frame.function), *([] if is_from_unknown else callers)),
                         stack.thread, sample_values(calls=choose.randint(1, 50)), True,
                         is_from_unknown)

    def choose_filters(self):
        def names(most):
            chosen = self.random.sample(self.functions, self.random.randint(1, most))
            return f"^({'|'.join(function.name for function in chosen)})$"

        def names_or_line():
            line = self.random.choice(self.functions).line + self.random.randrange(FUNCTION_LINES)
            return f":{line}$" if self.chance(0.15) else names(2)

        offered = dict(focus=names_or_line(), ignore=names_or_line(), hide=names(2),
                       show=names(len(self.functions)), show_from=names(2), prune_from=names(2),
                       tagfocus=f"thread={','.join(self.random.sample(THREADS, 2))}",
                       tagignore=self.random.choice(THREADS), noinlines=True, own=True)
        chosen = self.random.sample(list(offered), self.random.choice([0, 1, 1, 1, 2, 2, 3, 4]))
        return {name: offered[name] for name in chosen}

    def filter_arguments(self):
        return [f"--{name}" if value is True else f"--{name}={value}"
                for name, value in self.filters.items()]

    def input_arguments(self):
        return [f"--{self.comparison}=base.pb"] * bool(self.comparison) + ["run.pb"]

    def arguments(self):
        return [f"--sample_index={self.value}", *self.filter_arguments(), *self.input_arguments()]


def entry_of(function):
    return Frame(function, function.file, function.line, False)
