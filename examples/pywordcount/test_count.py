"""Tests of the function alone: a request goes in and a response comes out, with no Go and no server."""

from typing import Any

from count import CountWords
from yt.yt.flow.library.python.companion import Computation, ExtendedMessage, Payload, RawStream
from yt.yt.flow.library.python.companion.context import RequestContext
from yt.yt.flow.library.python.companion.job import Job
from yt.yt.flow.library.python.companion.row import PayloadBuilder
from yt.yt.flow.library.python.companion.state import State, StatesHolder
from yt.yt.flow.library.python.companion.stream import StreamIdsMapping, StreamSpecs
from yt.yt.flow.library.python.companion.test_harness import ProcessResponse, schema

# The schemas that Weir makes of the Go types in main.go.
KEY, WORD, COUNT = schema(key="string"), schema(value="string"), schema(word="string", count="int64")


def key_of(word: str) -> Payload:
    return PayloadBuilder(KEY).set("key", word).finish()


def process(*words: str, **stored: bytes) -> Any:
    """Gives the function one batch of words, whose IDs are their places, and some words' state."""
    streams = StreamSpecs(
        StreamIdsMapping({"output": 1, "input": 2}), [RawStream("output", COUNT), RawStream("input", WORD)]
    )
    seen = StatesHolder("seen", KEY)
    for word, state in stored.items():
        seen.load(key_of(word).row, State(state=state))
    request = RequestContext(
        messages=[
            ExtendedMessage(str(i), key=key_of(word), payload=PayloadBuilder(WORD).set("value", word).finish())
            for i, word in enumerate(words)
        ],
        stream_specs=streams,
        internal_states={"seen": seen},
        job=Job("job", "count", streams, {"parameters": {"internal_states": ["seen"]}}, group_by_schema=KEY),
    )
    response = Computation("count", CountWords()).do_process(request)
    seen.collect_modified()  # as the server does, to catch what was changed in place
    return ProcessResponse(response)


def counts(response: Any) -> list[tuple[str, int]]:
    return [(message.payload["word"], message.payload["count"]) for message in response.messages]


def test_each_word_has_its_own_count() -> None:
    assert counts(process("weir", "river", "weir")) == [("weir", 1), ("river", 1), ("weir", 2)]


def test_each_count_names_its_word_as_parent() -> None:
    assert [result.parent_ids for result in process("weir", "weir").transform_results] == [["0"], ["1"]]


def test_a_count_goes_on_from_its_state() -> None:
    response = process("weir", weir=b"{count=41}")
    assert counts(response) == [("weir", 42)]
    assert response.internal_state("seen", key_of("weir")) == {"count": 42}
