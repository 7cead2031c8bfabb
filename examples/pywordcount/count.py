"""Counts each word. Weir keeps the state, and sends it along with the words."""

from typing import Any

from yt.yt.flow.library.python.companion import ExtendedMessage, Pipeline, RowFunction


class CountWords(RowFunction):
    def on_message(self, message: ExtendedMessage, output: Any, ctx: Any) -> None:
        seen = ctx.state("seen", message).get_or_default({"count": 0})
        seen["count"] += 1
        count = ctx.message_builder("output").set("word", message.payload["value"]).set("count", seen["count"])
        output.add_message(count.finish())


if __name__ == "__main__":
    pipeline = Pipeline()
    pipeline.add("count", CountWords())
    pipeline.run()
