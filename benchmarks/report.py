"""Tables in Markdown, written out as they come, and the verdict on each target."""

import sys


def note(line):
    """Progress, and each single measurement."""
    print(f"  {line}", file=sys.stderr, flush=True)


def markdown(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


class Report:
    def __init__(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._targets = path, []

    def write(self, text):
        print(text, end="\n\n", flush=True)
        with self._path.open("a", encoding="utf-8") as file:
            print(text, end="\n\n", file=file)

    def table(self, title, caption, header, rows):
        self.write("\n\n".join(filter(None, [f"### {title}", caption, markdown(header, rows)])))

    def target(self, measure, value, *, at_least=None, at_most=None, shown="{:.2f}x"):
        met = value >= at_least if at_most is None else value <= at_most
        wanted = f"at least {shown.format(at_least)}" if at_most is None else f"at most {shown.format(at_most)}"
        self._targets.append([measure, wanted, shown.format(value), "met" if met else "**missed**"])
        note(" | ".join(self._targets[-1]))

    def skipped(self, measure, reason):
        self._targets.append([measure, "", "", f"not measured: {reason}"])

    def summarise(self):
        if self._targets:
            self.table("Targets", "", ["Measure", "Target", "Measured", "Result"], self._targets)
