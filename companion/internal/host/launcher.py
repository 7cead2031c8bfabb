"""Runs a script that was written for the Flow companion package, as a child of Weir.

Left alone, the package listens on every interface, answers anyone and outlives its parent. Here it
listens on loopback, answers only calls that carry Weir's token, and ends when standard input closes.
"""

from __future__ import annotations

import faulthandler
import hmac
import importlib.metadata
import json
import logging
import os
import runpy
import sys
import threading
import traceback
from typing import Any, NoReturn

PACKAGE = "ytsaurus-flow-companion"
MOST_CHARACTERS = 16_000

# A copy, so that notices arrive whatever the script does with its own streams.
notices = os.fdopen(os.dup(1), "wb")
is_dismissed = threading.Event()
is_serving = threading.Event()


def notify(**notice: object) -> None:
    """Writes a line that Weir can tell from the script's own output."""
    notices.write(b"\x1eweir" + json.dumps(notice).encode() + b"\n")
    notices.flush()


def give_up(reason: str) -> NoReturn:
    notify(failure=reason)
    os._exit(1)


def shortened(text: str) -> str:
    text = text.encode(errors="backslashreplace").decode().replace("\0", "\\0")
    half = MOST_CHARACTERS // 2
    return text if len(text) <= MOST_CHARACTERS else f"{text[:half]}\n[...]\n{text[-half:]}"


def described(error: BaseException) -> str:
    """Returns a traceback that starts at the user's code, if that is in it."""
    frames = error.__traceback__
    while frames and is_plumbing(frames.tb_frame.f_globals.get("__name__", "")):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    return shortened("".join(lines).rstrip())


def is_plumbing(module: str) -> bool:
    return module in (__name__, "runpy") or module.startswith("yt.yt.flow.")


class Relay(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            notify(level=record.levelno, logger=record.name, text=shortened(self.format(record)))
        except Exception:
            self.handleError(record)


def watch_parent() -> None:
    """A byte on standard input asks for an orderly end. If it closes, Weir is gone, and so is this."""
    parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        try:
            while os.read(parent, 1):
                is_dismissed.set()
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def check_package(version: str) -> None:
    advice = f"run: {sys.executable} -m pip install {PACKAGE}=={version}"
    try:
        found = importlib.metadata.version(PACKAGE)
    except importlib.metadata.PackageNotFoundError:
        give_up(f"the Python package {PACKAGE} is not installed; {advice}")
    # Another release may open its port in a way that confine_server does not catch.
    if found.split(".")[:2] != version.split(".")[:2]:
        give_up(f"the Python package {PACKAGE} has version {found}, which Weir does not know; {advice}")


def confine_server(token: str) -> None:
    import grpc
    from yt.yt.flow.library.python.companion import GrpcServerExecution

    open_server, start_async = grpc.server, GrpcServerExecution.start_async
    refusal = grpc.stream_stream_rpc_method_handler(
        lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, "this server is private")
    )

    class Guard:
        def intercept_service(self, proceed: Any, call: Any) -> Any:
            given = dict(call.invocation_metadata).get("weir-token", "")
            return proceed(call) if hmac.compare_digest(given.encode(), token.encode()) else refusal

    def private_server(threads: Any, options: Any) -> Any:
        server = open_server(threads, interceptors=[Guard()], options=[*options, ("grpc.so_reuseport", 0)])
        bind = server.add_insecure_port
        server.add_insecure_port = lambda _: bind("127.0.0.1:0")
        return server

    def start_private(execution: Any) -> None:
        grpc.server = private_server
        try:
            start_async(execution)
        finally:
            grpc.server = open_server
        is_serving.set()
        notify(port=execution.port)

    def serve(execution: Any) -> None:
        """Never forks, as the package may: Weir starts as many processes as it wants."""
        start_private(execution)
        is_dismissed.wait()
        execution.stop()

    GrpcServerExecution.start_async, GrpcServerExecution.start = start_private, serve


def return_tracebacks() -> None:
    """Puts a traceback in the answer to the call that failed, in place of the log."""
    import grpc
    from yt.yt.flow.library.python.companion import server, service

    processor, servicer = service.CompanionRequestProcessor, server.CompanionServiceServicer
    process_batch, answer_batch = processor.process_batch, servicer.ProcessBatch

    def traced(*arguments: Any) -> Any:
        try:
            return process_batch(*arguments)
        except BaseException as error:
            raise RuntimeError(described(error)) from None

    def checked(self: Any, request: Any, context: Any) -> Any:
        response = answer_batch(self, request, context)
        if response.IsInitialized():
            return response
        # gRPC would log that it cannot serialize this. If nothing was raised, a message has no payload.
        reason = context.details() or "a message is for a stream that the step does not declare"
        context.abort(grpc.StatusCode.ABORTED, reason)

    processor.process_batch, servicer.ProcessBatch = traced, checked
    server.log.addFilter(lambda record: not record.msg.startswith("Error processing batch"))


def check_rows() -> None:
    """The package wraps integers around, and sends a row by position whatever its columns are named."""
    from yt.yt.flow.library.python.companion import context, stream, wire_protocol

    writer, raw, accessor = wire_protocol.WireProtocolWriter, stream.RawStream, context.ExternalStateAccessor
    write_number, to_proto, set_state = writer._write_uint64, raw.to_proto, accessor.set

    def checked_number(self: Any, bits: int) -> None:
        if bits >> 64:  # a signed one is in its zigzag form by now
            raise OverflowError("an integer is out of the range of its column")
        write_number(self, bits)

    def check_columns(payload: Any, wanted: Any) -> None:
        given = getattr(payload, "schema", wanted)
        if given is not wanted and wanted is not None:
            for place, column in enumerate(given.columns):
                if wanted.find_column(column.name) not in (place, None):
                    raise ValueError(f"column {column.name!r} is in another place in this row: make it with a builder")

    def checked_message(self: Any, payload: Any) -> Any:
        check_columns(payload, self.schema)
        return to_proto(self, payload)

    def checked_state(self: Any, value: Any) -> None:
        check_columns(value, self.schema)
        set_state(self, value)

    writer._write_uint64, raw.to_proto, accessor.set = checked_number, checked_message, checked_state


def launch(script: str, token: str, version: str, level: int) -> None:
    watch_parent()
    faulthandler.enable()
    logging.basicConfig(level=level, format="%(message)s", handlers=[Relay()])
    logging.getLogger("yt.yt.flow").setLevel(logging.WARNING)
    check_package(version)
    try:
        confine_server(token)
        return_tracebacks()
        check_rows()
        sys.argv = [script]
        sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
        runpy.run_path(script, run_name="__main__")
    except Exception as error:
        give_up(described(error))
    if not is_serving.is_set():
        give_up("it ended without serving: it must call run() on its Pipeline")
    is_dismissed.wait()
