"""Runs the benchmarks, and prints each table in Markdown as soon as it is measured."""

import argparse
import logging
import os
import platform
import signal
import sys
import time
import traceback
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import psutil
import uvloop

from benchmarks.report import Report, note
from benchmarks.rig import Rig, Unavailable
from tests.support.processes import ROOT

PARTS = {
    "hop": "CPU for one hop through a stage, against the peers",
    "cpu": "verdicts per CPU-second, against Algorithm 1 on the peers",
    "builtin": "the built-in model through run, serve and Kafka, against toxic-bert",
    "padding": "padded abuse and long harmless comments, with toxic-bert",
    "classifier": "protected verdicts per CPU-second from toxic-bert, against transformers' pipeline",
    "quota": "verdicts per minute under one quota, against a peer",
    "kill": "calls paid twice after kill -9, against the peers",
    "latency": "an item's latency over its critical path",
    "scale": "from one replica of each stage to three",
    "auditing": "audit against pandas with Fairlearn",
    "serve": "the HTTP API: against FastAPI, with toxic-bert, and overloaded",
    "crowding": "short texts over HTTP, while another client sends the largest batches",
    "endpoints": "each route of the HTTP API, on small and large requests",
    "histories": "the routes that record and read a comment's history, as texts and histories grow",
    "sharing": "three replicas of each stage on one quota of requests or tokens",
    "memory": "each worker's memory under a small and a large backlog",
    "ledger": "vote's memory and take-over time with a large ledger",
    "outcomes": "from a verdict to its outcome, on the topic and at a webhook",
    "console": "the console's pages, with a million verdicts",
    "record": "the recorder's CPU, and the commands that read a record of a million verdicts",
    "commands": "each command's time and memory as its input grows",
}


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:14}{summary}" for name, summary in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="all if none is named")
    parser.add_argument("--quick", action="store_true", help="tiny sizes and one repeat, to try the harness")
    parser.add_argument("--repeats", type=int, metavar="N", help="a figure is the median of so many (default: 3)")
    parser.add_argument("--output", type=Path, default=ROOT / "build/benchmarks.md", help="tables are added to it")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}; use one of {', '.join(PARTS)}")
    if args.repeats is not None and args.repeats < 1:
        parser.error("--repeats must be at least 1")
    if sys.platform != "linux":
        parser.error("the benchmarks need Linux, since they read each process's peak memory from /proc")
    for name in [name for name in os.environ if name.startswith(("OOC_", "OPENAI_", "OTEL_"))]:
        del os.environ[name]
    # It logs each retry while new topics get their leaders. What fails for good is raised.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        return uvloop.run(run(args.parts or PARTS, args.quick, args.repeats or (1 if args.quick else 3), args.output))
    except KeyboardInterrupt:
        return 130


async def run(parts, quick, repeats, output):
    report, status = Report(output), 0
    report.write(conditions(quick, repeats))
    with Rig(quick, repeats) as rig:
        for name in parts:
            started = time.monotonic()
            try:
                await import_module(f"benchmarks.{name}").measure(rig, report)
            except Exception as error:
                report.write(f"**{name} did not finish**: {type(error).__name__}: {str(error).partition(chr(10))[0]}")
                if not isinstance(error, Unavailable):
                    traceback.print_exc()
                status = 1
            note(f"{name} took {time.monotonic() - started:.0f} s")
    report.summarise()
    return status


def conditions(quick, repeats):
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "unknown")
    libraries = ", ".join(f"{name} {version(name)}" for name in ("aiokafka", "pydantic", "openai", "uvloop"))
    return (
        f"## Run of {time.strftime('%Y-%m-%d %H:%M')}\n\n"
        f"{os.cpu_count()} cores ({processor}), {psutil.virtual_memory().total / 2**30:.0f} GiB, load average "
        f"{os.getloadavg()[0]:.1f} at the start. Python {platform.python_version()}, {libraries}. "
        + ("**A quick run: its figures mean nothing.**" if quick else f"Repeats: {repeats}.")
    )


if __name__ == "__main__":
    sys.exit(main())
