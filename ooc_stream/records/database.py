"""Opens a record, brings its tables up to date, and runs functions in its transactions.

Writers take turns, in PostgreSQL as in SQLite, so what a writing function reads cannot change under it. A write is on
disk when it returns. Each deployment has a file or a schema of its own. Nothing outlasts a transaction in a
connection, so a pooler such as PgBouncer may hand it to others in between.
"""

import asyncio
import re
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, inspect, make_url, select
from sqlalchemy.dialects import postgresql, sqlite

from ooc_stream.errors import SetupError
from ooc_stream.logs import get_logger
from ooc_stream.messages import text_hash
from ooc_stream.records import files
from ooc_stream.records.tables import positions

P = ParamSpec("P")
T = TypeVar("T")

REVISION = "2"

_PATIENCE_SECONDS = 20
_AT_ONCE = 500
_PRAGMAS = (
    "journal_mode = wal",
    "journal_size_limit = 64000000",
    "synchronous = full",
    "secure_delete = on",
    "cache_size = -32000",
)

log = get_logger()


class Unreachable(SetupError):
    """The database failed. The message never quotes it, since its own may quote a row or a password."""


class Record:
    def __init__(self, engine: Engine, place: str, schema: str = "", path: Path | None = None) -> None:
        self._engine, self._schema, self._path = engine, schema, path
        self.place = place
        """For people; it holds no secret."""
        self.generation = 0
        """It rises when the file has been deleted or replaced. What a caller remembers of the old one is then void."""
        self._identity, self._migrated, self._opening = path and files.identity(path), False, threading.RLock()

    @classmethod
    def in_file(cls, path: Path) -> Self:
        if sqlite3.sqlite_version_info < (3, 35):
            raise Unreachable(
                f"the record needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}; "
                "use a newer Python, or set url under [record] to use PostgreSQL"
            )
        engine = create_engine(
            # SQLite must not create the file, which it would let everyone read.
            URL.create("sqlite", database=path.absolute().as_uri(), query={"uri": "true", "mode": "rw"}),
            connect_args={"timeout": _PATIENCE_SECONDS, "isolation_level": None},
            max_overflow=-1,
            hide_parameters=True,
        )

        @event.listens_for(engine, "connect")
        def prepare(connection: Any, _: Any) -> None:
            for pragma in _PRAGMAS:
                connection.execute(f"pragma {pragma}")

        return cls(engine, str(path), path=path)

    @classmethod
    def in_postgres(cls, url: str, deployment: str) -> Self:
        try:
            engine = create_engine(
                make_url(url).set(drivername="postgresql+psycopg"),
                connect_args={
                    "connect_timeout": 5,
                    "tcp_user_timeout": _PATIENCE_SECONDS * 1000,
                    "client_encoding": "utf8",
                    "prepare_threshold": None,
                },
                pool_pre_ping=True,
                hide_parameters=True,
            )
        except ImportError:
            raise SetupError("a record in PostgreSQL needs its driver: pip install 'ooc-stream[postgres]'") from None
        except (exc.ArgumentError, ValueError):
            raise SetupError("write url under [record] as postgresql://user:password@host:5432/database") from None
        plain = re.fullmatch(r"[a-z0-9_]{1,56}", deployment)
        schema = f"record_{deployment if plain else text_hash(deployment)}"
        return cls(engine, f"the schema {schema} in PostgreSQL", schema)

    def exists(self) -> bool:
        if self._path:
            return self._path.exists()
        with self.reading() as db:
            return inspect(db).has_schema(self._schema)

    def is_current(self) -> bool:
        """Whether a recorder of this release, or of a later one, has set it up."""
        if not self.exists():
            return False
        with self.reading() as db:
            return int(_revision(db)) >= int(REVISION)

    def migrate(self) -> None:
        """Creates the record, or upgrades it, in one transaction. From then on a deleted file is made anew."""
        with self._opening:
            self._migrated = False
            try:
                self._migrate()
            finally:
                self._migrated = True

    def _migrate(self) -> None:
        if self._path:
            try:
                files.create(self._path)
            except OSError as error:
                raise Unreachable(f"cannot write {self._path} ({error.strerror}); set folder under [record]") from None
        with self.reading() as db:
            _require_unicode(db)
            if _revision(db) == REVISION:
                return
        from alembic import command, config  # They take a third of a second to load.

        with self.writing() as db:
            if int(_revision(db)) > int(REVISION):
                raise SetupError(f"the record in {self.place} was written by a later release; upgrade this one too")
            if self._schema and not inspect(db).has_schema(self._schema):
                db.exec_driver_sql(f"create schema {self._schema}")
            migrations = config.Config(attributes={"connection": db})
            migrations.set_main_option("script_location", "ooc_stream.records:migrations")
            command.upgrade(migrations, REVISION)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._connection() as db:
            db.exec_driver_sql("begin" if self._path else f"set local search_path = {self._schema}")
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._connection() as db:
            # A writer that has been suspended must not keep the others waiting for ever.
            db.exec_driver_sql(
                "begin immediate"
                if self._path
                else f"set local search_path = {self._schema}; set local synchronous_commit = on; "
                f"set local idle_in_transaction_session_timeout = '{_PATIENCE_SECONDS}s'; "
                f"select pg_advisory_xact_lock(hashtext('{self._schema}'))"
            )
            yield db
            db.commit()

    async def read(self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **named: P.kwargs) -> T:
        return await asyncio.to_thread(_within, self.reading(), lambda db: query(db, *args, **named))

    async def write(self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **named: P.kwargs) -> T:
        return await asyncio.to_thread(_within, self.writing(), lambda db: change(db, *args, **named))

    def has_room(self) -> bool:
        return not self._path or files.has_room(self._path)

    def require_room(self) -> None:
        if not self.has_room():
            raise Unreachable(f"the disk of {self._path} is nearly full; make room, or set retention under [record]")

    def set_room_aside(self) -> None:
        if self._path:
            files.set_room_aside(self._path)

    def free_room(self) -> None:
        """Before something is erased, which must work on a full disk too."""
        if self._path:
            files.free_room(self._path)

    def scrub(self) -> bool:
        """Empties SQLite's log, which still holds what was deleted. False if a reader was in the way."""
        if not self._path:
            return True
        with self._connection() as db:
            # Writers wait for as long as this does.
            db.exec_driver_sql("pragma busy_timeout = 200")
            try:
                return not db.exec_driver_sql("pragma wal_checkpoint(truncate)").one()[0]
            finally:
                db.exec_driver_sql(f"pragma busy_timeout = {_PATIENCE_SECONDS * 1000}")

    def delete(self) -> None:
        if not self._path:
            with self.writing() as db:
                db.exec_driver_sql(f"drop schema if exists {self._schema} cascade")
        self.close()
        if self._path:
            self._migrated = False
            files.delete(self._path)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        self._follow_file()
        try:
            with self._engine.connect() as db:
                yield db
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause, cure = _diagnosis(getattr(error, "orig", error), bool(self._path))
            raise Unreachable(f"cannot use the record in {self.place} ({cause}); {cure}") from None

    def _follow_file(self) -> None:
        """What was written to a deleted file would be lost without a word."""
        with self._opening:
            if not self._path or ((found := files.identity(self._path)) and found == self._identity):
                return
            self._engine.dispose()
            self._identity, self.generation = found, self.generation + 1
            if self._migrated:
                log.error("record_replaced", record=self.place, next="it is filled again with what the topics hold")
                self.migrate()


def insert(db: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """One that can say what to do with a row that is there already."""
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)


def add_to(db: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Adds each row's counts to those under its key, which begin at 0."""
    added = insert(db, table)
    sums = {column.name: column + added.excluded[column.name] for column in table.c if not column.primary_key}
    db.execute(added.on_conflict_do_update(index_elements=list(table.primary_key), set_=sums), rows)


def number_of(db: Connection, name: str) -> int:
    """A partition's next offset, or another number that the record keeps by name. It begins at 0."""
    return db.scalar(select(positions.c.next).where(positions.c.stream == name)) or 0


def set_number(db: Connection, name: str, number: int) -> None:
    moved = insert(db, positions).values(stream=name, next=number)
    db.execute(moved.on_conflict_do_update(index_elements=["stream"], set_={"next": number}))


def in_parts(values: Iterable[T]) -> Iterator[Sequence[T]]:
    """Each is few enough for one statement."""
    whole = list(values)
    return (whole[start : start + _AT_ONCE] for start in range(0, len(whole), _AT_ONCE))


def _within(transaction: AbstractContextManager[Connection], work: Callable[[Connection], T]) -> T:
    with transaction as db:
        return work(db)


def _diagnosis(error: Exception, in_file: bool) -> tuple[str, str]:
    """A refused connection has no error code, so its cause is read from its message."""
    if in_file:
        return getattr(error, "sqlite_errorname", type(error).__name__), "check its disk and its owner"
    if re.search(r'database ".*" does not exist|no such database', str(error)):
        return "its database does not exist", "create it with `createdb --encoding UTF8`, or mend url under [record]"
    return type(error).__name__, "check the server, and url under [record]"


def _require_unicode(db: Connection) -> None:
    """SQL_ASCII stores any bytes as they come, so that does too."""
    encoding = "UTF8" if db.dialect.name == "sqlite" else db.exec_driver_sql("show server_encoding").scalar_one()
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise Unreachable(
            f"the record's database has the encoding {encoding}, which cannot hold every comment; make one with "
            "`createdb --encoding UTF8 --template template0`, and copy the old one into it with pg_dump"
        )


def _revision(db: Connection) -> str:
    known = inspect(db).has_table("alembic_version")
    return db.exec_driver_sql("select version_num from alembic_version").scalar_one() if known else "0"
