"""The functions that the Go tests run. Each is registered under its own name."""

import logging
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from google.protobuf.wrappers_pb2 import Int64Value
from yt import yson
from yt.yt.flow.library.python.companion import BatchFunction, Message, Pipeline, RowFunction

pipeline = Pipeline()


def served(function: Any) -> Any:
    pipeline.add(function.__name__, function)
    return function


def say(output: Any, ctx: Any, *words: object) -> None:
    output.add_message(ctx.message_builder("output").set("value", " ".join(map(str, words))).finish())


@served
class Passthrough(RowFunction):
    def on_message(self, message: Any, output: Any, ctx: Any) -> None:
        output.add_message(Message(message_id=message.message_id, stream_id="output", payload=message.payload))


@served
class Reminder(RowFunction):
    def on_message(self, message: Any, output: Any, ctx: Any) -> None:
        stream = message.payload["value"] or None
        output.add_timer(trigger_timestamp=1000, event_timestamp=500, stream_id=stream)

    def on_timer(self, timer: Any, output: Any, ctx: Any) -> None:
        say(output, ctx, timer.key["key"], timer.stream_id, timer.trigger_timestamp, timer.event_timestamp)


@served
class BadTimer(RowFunction):
    def on_message(self, message: Any, output: Any, ctx: Any) -> None:
        output.add_timer(1)

    def on_timer(self, timer: Any, output: Any, ctx: Any) -> None:
        if timer.key["key"] == "bad":
            raise ValueError("a bad timer")


@served
class Sessions(BatchFunction):
    """Counts a key's messages, and tells the count ten seconds after each."""

    def on_messages(self, messages: list[Any], output: Any, ctx: Any) -> None:
        for message in messages:
            ctx.state("tally", message).get_or_default({"n": 0})["n"] += 1
            output.set_parent_ids(message.message_id).add_timer(message.event_timestamp + 10)

    def on_timers(self, timers: list[Any], output: Any, ctx: Any) -> None:
        for timer in timers:
            words = [timer.key["key"], ctx.state("tally", timer).get()["n"]]
            if ctx.parameters.get("shows_batches"):
                words += ["among", len(timers)]
            say(output.set_parent_ids(timer.message_id), ctx, *words)


@served
class YsonState(RowFunction):
    def on_message(self, message: Any, output: Any, ctx: Any) -> None:
        state = ctx.state("tally", message)
        say(output, ctx, state.get())
        if message.payload["value"] == "clear":
            state.clear()
        else:
            state.set({"word": message.payload["value"], "count": 1})

    def on_visit(self, visit: Any, output: Any, ctx: Any) -> None:
        say(output, ctx, "visited", visit.key["key"], ctx.state("tally", visit).get()["word"])


@served
def proto_state(message: Any, output: Any, ctx: Any) -> None:
    state = ctx.proto_state("sum", message, Int64Value)
    state.set(Int64Value(value=state.get_or_default().value + message.payload["value"]))
    say(output, ctx, state.get().value)


@served
def external_state(message: Any, output: Any, ctx: Any) -> None:
    state = ctx.external_state("/totals", message)
    say(output, ctx, state.to_dict())
    if message.payload["value"]:
        state.set(state.to_builder().set("count", message.payload["value"]).finish())
    else:
        state.clear()


@served
def joined_state(message: Any, output: Any, ctx: Any) -> None:
    say(output, ctx, message.key["key"], ctx.joined_external_state("/totals", message).get("count"))


@served
def context(message: Any, output: Any, ctx: Any) -> None:
    times = message.event_timestamp, message.system_timestamp, ctx.min_watermark, ctx.watermark("words")
    say(output, ctx, ctx.parameters["min_length"], ctx.dynamic_parameters["stop_words"], *times)


@served
def identify(message: Any, output: Any, ctx: Any) -> None:
    say(output, ctx, message.message_id)


@served
def route(message: Any, output: Any, ctx: Any) -> None:
    say(output, ctx, message.stream_id, message.key.to_dict(), message.payload.to_dict())
    output.add_message(ctx.message_builder("sizes").set("value", len(message.stream_id)).finish())
    output.add_message(ctx.message_builder("sizes").set("value", -1).finish(), distribute=False)


@served
def together(messages: list[Any], output: Any, ctx: Any) -> None:
    words = [message.payload["value"] for message in messages]
    if words == ["oil", "water"]:
        raise ValueError("they do not mix")
    if "timer" in words:
        output.add_timer(1)
    count = ctx.message_builder("output").set("value", str(len(words)))
    output.add_message(count.set_event_timestamp(7 if "timed" in words else 0).finish())


@served
def number(message: Any, output: Any, ctx: Any) -> None:
    output.add_message(ctx.message_builder("output").set("value", int(message.payload["value"])).finish())


@served
def keep_row(message: Any, output: Any, ctx: Any) -> None:
    ctx.external_state("/rows", message).set(message.payload)


@served
def obey(message: Any, output: Any, ctx: Any) -> None:
    """Does what its message says, and otherwise repeats it."""
    order, _, path = message.payload["value"].partition(":")
    if path and Path(path).exists():
        order = "spared"
    elif path:
        Path(path).touch()
    if order == "raise":
        raise ValueError("told to")
    if order == "rant":
        raise ValueError("é\0\udc80" * 100_000 + "the end")
    if order == "exit":
        sys.exit(3)
    if order == "crash":
        print("going down")
        os._exit(7)
    if order in ("hang", "spin"):
        print("busy", os.getpid())
    if order == "hang":
        time.sleep(3600)
    if order == "spin":  # in C, where no other thread gets a turn
        sum(range(1 << 62))
    if order == "log":
        print("printed", end="")
        logging.getLogger("mine").warning("two\nlines")
    if order == "pid":
        order = str(os.getpid())
    if order == "child":
        order = str(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid)
    if order in ("nowhere", "input"):
        output.add_message(Message(message_id="1", stream_id=order, payload=message.payload))
    say(output, ctx, order)


KNOWN = {
    "Int": -(2**63),
    "Uint": 2**64 - 1,
    "Float": -0.1,
    "Bool": True,
    "Text": "naïve\0",
    "Bytes": b"\xff\x00",
    "At": "2026-03-01T12:00:00.000000001Z",
    "small": -128,
}
KNOWN_NESTED = {"Words": ['a\n"é', ""], "ByName": {"x": yson.YsonUint64(5)}, "Ratio": math.inf, "Next": None}


@served
def known_row(message: Any, output: Any, ctx: Any) -> None:
    """Checks a row against values that are written out here, and makes another of those."""
    given, made = message.payload, ctx.message_builder("output")
    for name, value in KNOWN.items():
        got = given.get(name, type(value))
        assert got == value and type(got) is type(value), (name, got)
        made.set(name, value)
    assert "Maybe" not in given
    assert yson.loads(given.get("Nested")) == KNOWN_NESTED, given.get("Nested")
    output.add_message(made.set("Nested", yson.dumps(KNOWN_NESTED)).finish())


@served
def rebuild_row(message: Any, output: Any, ctx: Any) -> None:
    """Takes a row apart, its YSON included, and puts it together again."""
    made = ctx.message_builder("output")
    for name in message.payload.keys():
        value = message.payload.get(name)
        made.set(name, yson.dumps(yson.loads(value)) if name == "Nested" else value)
    output.add_message(made.finish())


@served
def rewrite_yson(message: Any, output: Any, ctx: Any) -> None:
    parsed = yson.loads(message.payload.get("value"))
    for form in ("text", "pretty"):
        output.add_message(ctx.message_builder("output").set("value", yson.dumps(parsed, yson_format=form)).finish())


if __name__ == "__main__":
    pipeline.run()
