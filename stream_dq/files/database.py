"""A SQL database, through the optional SQLAlchemy. `urls.open_database` opens one.

The password stays inside `Database`: messages name its `address`, and errors are raised afresh,
without the library's own, which may quote a URL or a row.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from stream_dq.errors import InputError, StreamDQError, UnavailableError
from stream_dq.files.urls import ESCAPES

CONNECT_SECONDS = 10
"""PostgreSQL's driver would wait over two minutes for a host that does not answer."""
SQLITE_WAIT_SECONDS = 60
"""For another program's transaction to end."""

# With any other "@", a part of the password could pass for the host, and be shown or looked up.
_CLEAR_LOGIN = re.compile(r"[\w+]+://(?:[^@/?#]*@)?[^@]*")
_SECRET_SETTING = re.compile(r"password|pwd|secret|token|odbc_connect", re.IGNORECASE)
# Drivers give no code for a failed login, so only its text tells it from a server that is down.
_REFUSED_LOGIN = re.compile(r"password|authentication|does not exist|pg_hba|denied", re.IGNORECASE)
_PASSING_SQLITE_ERRORS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL")
_OVER_A_LIMIT = "54"
"""The class of SQLSTATE for a row or key that is too large. Waiting does not help it."""


class Database:
    """Nothing is opened until it is used. Raises UnavailableError where trying again may help."""

    def __init__(self, url: str) -> None:
        self._url = _parse(url)
        self.kind = self._url.get_backend_name()
        self.file = Path(self._url.database or "") if self.kind == "sqlite" else None
        plain = self._url._replace(username=None, password=None).set(query={})
        self.address = f"sqlite:///{self.file}" if self.file else plain.render_as_string()
        """For messages. It holds no password."""
        self._engine = self._create_engine()

    def __repr__(self) -> str:
        return self.address

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends its connections. It can still be used afterwards."""
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        if self.file and not self.file.is_file():  # SQLite would make an empty one.
            raise InputError(
                f"{self.address}: there is no file {self.file}. Write sqlite:///NAME for a file in "
                "this folder, and sqlite:////PATH for one from the root."
            )
        with self._explained(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Commits if the block ends without an error. It covers new and changed tables too."""
        if self.file:
            _make_private(self.file)
        with self._explained(), self._engine.begin() as connection:
            if self.file:  # Python's driver would begin only before the first changed row.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _create_engine(self) -> sa.Engine:
        settings: dict[str, Any] = {}
        options: dict[str, Any] = {"hide_parameters": True}
        if self.kind == "sqlite":
            # For positional parameters, SQLAlchemy would replace "%(x)s" even in a quoted name.
            options["paramstyle"] = "named"
            settings = {"timeout": SQLITE_WAIT_SECONDS}
        elif self._url.drivername in ("postgresql", "postgresql+psycopg"):
            settings = {"connect_timeout": CONNECT_SECONDS, "client_encoding": "utf8"}
        settings = {name: each for name, each in settings.items() if name not in self._url.query}
        try:
            return sa.create_engine(self._url, connect_args=settings, **options)
        except sa.exc.NoSuchModuleError:
            raise InputError(
                f"{self._url.drivername}:// names no database that SQLAlchemy knows. Write "
                "postgresql://HOST/DATABASE or sqlite:///FILE, or install a dialect for it."
            ) from None
        except ImportError as error:
            raise InputError(
                f"{self.address} needs the driver {error.name or 'of its database'}. Install "
                "that, or name one that you have, as in postgresql+psycopg://HOST/DATABASE."
            ) from None
        except (sa.exc.ArgumentError, ValueError, TypeError):
            raise InputError(f"{self.address}: its driver cannot use the URL's settings.") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            raise self._explain(error.orig or error, error.connection_invalidated) from None
        except self._engine.dialect.loaded_dbapi.Error as error:  # From the driver's own cursor.
            raise self._explain(error, is_disconnected=False) from None

    def _explain(self, error: BaseException, is_disconnected: bool) -> StreamDQError:
        # Further lines may quote a row.
        text = str(error).partition("\n")[0].rstrip(". ")
        is_passing = is_disconnected or self._may_pass(error, text)
        for secret in self._secrets():
            text = text.replace(secret, "***")
        if is_passing:
            return UnavailableError(f"{self.address} is not available: {text}.")
        return InputError(f"{self.address}: {text}.")

    def _may_pass(self, error: BaseException, text: str) -> bool:
        if self.file:
            return getattr(error, "sqlite_errorname", "").startswith(_PASSING_SQLITE_ERRORS)
        if not isinstance(error, self._engine.dialect.loaded_dbapi.OperationalError):
            return False
        state = getattr(error, "sqlstate", None) or ""
        return not state.startswith(_OVER_A_LIMIT) and not _REFUSED_LOGIN.search(text)

    def _secrets(self) -> Iterator[str]:
        if self._url.password:
            yield self._url.password
        for name, values in self._url.normalized_query.items():
            if _SECRET_SETTING.search(name):
                yield from filter(None, values)


def _parse(text: str) -> sa.URL:
    """No message quotes the text, since nothing says which part of a faulty URL is secret."""
    is_sqlite = text.startswith("sqlite")
    if not is_sqlite and not _CLEAR_LOGIN.fullmatch(text):
        raise InputError(f"the database's URL is ambiguous. {ESCAPES}")
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            "the database's URL cannot be read. Write it as "
            "postgresql://USER:PASSWORD@HOST:PORT/DATABASE or sqlite:///FILE."
        ) from None
    if is_sqlite and (url.host or url.database in (None, "", ":memory:")):
        raise InputError("write a SQLite database as sqlite:///FILE, with three slashes.")
    if url.drivername == "postgres":  # PostgreSQL's own tools take this name too.
        return url.set(drivername="postgresql")
    return url


def _make_private(file: Path) -> None:
    """A new file will hold personal data."""
    try:
        if not file.exists():
            file.touch(0o600)
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror}") from None
