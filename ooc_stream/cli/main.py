"""Parses the command line and turns errors into one sentence. Only the chosen command's module is imported."""

import argparse
import os
import sys
from importlib import import_module
from typing import Any

from ooc_stream.cli.arguments import COMMANDS
from ooc_stream.clients.cores import keep_libraries_to_quota
from ooc_stream.errors import OocError


def main() -> None:
    keep_libraries_to_quota()
    sys.exit(execute(sys.argv[1:]))


def execute(argv: list[str]) -> int:
    """Exit status: 0 done, 1 done but for some rows or checks, 2 could not run, 130 interrupted."""
    if not argv or argv[0] not in COMMANDS:
        about = "Fair moderation verdicts with Out-Of-Context prompting."
        overview = argparse.ArgumentParser(prog="ooc-stream", description=about)
        commands = overview.add_subparsers(required=True, metavar="COMMAND")
        for name, (_, summary) in COMMANDS.items():
            commands.add_parser(name, help=summary)
        overview.parse_args(argv[:1])  # It prints the help or the mistake, and exits.
    name, *rest = argv
    adders, summary = COMMANDS[name]
    parser = argparse.ArgumentParser(prog=f"ooc-stream {name}", description=summary)
    parser.add_argument("--config", metavar="FILE", help="the configuration, in TOML")
    for add in adders:
        add(parser)
    args = parser.parse_intermixed_args(rest)
    try:
        return _run(name, args)
    except OocError as error:
        print(f"ooc-stream: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Without this the interpreter complains as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(
            f"ooc-stream: {error.strerror or type(error).__name__}; check {error.filename or 'the output'}",
            file=sys.stderr,
        )
        return 2


def _run(name: str, args: argparse.Namespace) -> int:
    import asyncio
    import gc

    from ooc_stream import logs
    from ooc_stream.runtime.stopping import end
    from ooc_stream.settings import Settings, merged

    overrides: dict[str, Any] = {}
    for dest, value in vars(args).items():
        if dest.startswith("settings.") and value is not None:
            for key in reversed(dest.split(".")[1:]):
                value = {key: value}
            overrides = merged(overrides, value)
    settings = Settings.load(args.config, **overrides)
    logs.configure(settings.worker.log_level)
    sys.path.append(os.curdir)  # For what a classifier function imports later, from beside its own module.
    # With thousands of tasks open, the collector's default pace spends its time on objects that are still in use.
    gc.set_threshold(20_000)
    loop_factory = None if sys.platform == "win32" else import_module("uvloop").new_event_loop
    with asyncio.Runner(loop_factory=loop_factory) as runner:
        try:
            status: int = runner.run(import_module(f"ooc_stream.cli.{name}").run(args, settings))
        finally:
            # The runner cancels what is left once, and then waits for ever on a client that swallows that.
            runner.run(end(asyncio.all_tasks(runner.get_loop())))
    return status
