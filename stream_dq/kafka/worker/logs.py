"""A worker's log, plain or as JSON. It never holds a secret or a record's values."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from stream_dq.errors import StreamDQError
from stream_dq.events import encode

_LIBRARY_LEVELS = {
    "faust": logging.ERROR,
    "mode": logging.ERROR,
    "stream_dq.kafka.worker.faust_app": logging.ERROR,
    # These two repeat themselves many times a second while a broker is down.
    "aiokafka": logging.CRITICAL,
    "librdkafka": logging.CRITICAL,
}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own text may quote a record.
            frames = "".join(traceback.format_tb(error.__traceback__))
            entry["traceback"] = frames + type(error).__qualname__
        if self._as_json:
            return encode(entry).decode()
        line = "{time} {level:7} {message}".format_map(entry)
        return f"{line}\n{entry['traceback']}" if "traceback" in entry else line


@contextmanager
def logging_to_stderr(*, as_json: bool) -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("stream_dq").setLevel(logging.INFO)
    for name, level in _LIBRARY_LEVELS.items():
        logging.getLogger(name).setLevel(level)
    try:
        yield
    except StreamDQError as error:
        if not as_json:
            raise
        # The reason for stopping is the line that a log collector most needs to parse.
        logging.getLogger(__name__).error("%s", error)
        raise SystemExit(1) from None
