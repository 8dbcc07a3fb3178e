"""Opens a record, brings its tables up to date, and runs functions in its transactions.

Writers take turns, in PostgreSQL as in SQLite, so what a writing function reads cannot change under it. A write is on
disk when it returns. Each deployment has a file or a schema of its own.
"""

import asyncio
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, inspect, make_url, select
from sqlalchemy.dialects import postgresql, sqlite

from ooc_stream.errors import SetupError
from ooc_stream.messages import text_hash
from ooc_stream.records.tables import positions

P = ParamSpec("P")
T = TypeVar("T")

REVISION = "2"

_PATIENCE_SECONDS = 20
_LEAST_FREE_BYTES = 256 << 20
_AT_ONCE = 500
_PRAGMAS = (
    "journal_mode = wal",
    "journal_size_limit = 64000000",
    "synchronous = full",
    "secure_delete = on",
    "cache_size = -32000",
)


class Unreachable(SetupError):
    """The database failed. The message never quotes it, since its own may quote a row or a password."""


class Record:
    def __init__(self, engine: Engine, place: str, schema: str = "", path: Path | None = None) -> None:
        self._engine, self._schema, self._path = engine, schema, path
        self.place = place
        """For people; it holds no secret."""

    @classmethod
    def in_file(cls, path: Path) -> Self:
        engine = create_engine(
            URL.create("sqlite", database=str(path)),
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
                connect_args={"connect_timeout": 5, "tcp_user_timeout": _PATIENCE_SECONDS * 1000},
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

    def migrate(self) -> None:
        """Creates the record, or upgrades it, in one transaction."""
        if self._path:
            try:
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
                # Closing any handle of a file drops this process's locks on it, so an open record is left alone.
                if not self._path.exists():
                    self._path.touch(0o600)
            except OSError as error:
                raise Unreachable(f"cannot write {self._path} ({error.strerror}); set folder under [record]") from None
        with self.reading() as db:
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

    def require_room(self) -> None:
        """The auditor's store may share the disk, and must not find it full."""
        if self._path and shutil.disk_usage(self._path.parent).free < _LEAST_FREE_BYTES:
            raise Unreachable(f"the disk of {self._path} is nearly full; make room, or set retention under [record]")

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
        for file in self._path.parent.glob(f"{self._path.name}*") if self._path else ():
            file.unlink()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as db:
                yield db
        except (exc.DBAPIError, exc.TimeoutError) as error:
            inner = getattr(error, "orig", error)
            cause = getattr(inner, "sqlite_errorname", type(inner).__name__)
            cure = "check its disk and its owner" if self._path else "check the server, and url under [record]"
            raise Unreachable(f"cannot use the record in {self.place} ({cause}); {cure}") from None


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


def _revision(db: Connection) -> str:
    known = inspect(db).has_table("alembic_version")
    return db.exec_driver_sql("select version_num from alembic_version").scalar_one() if known else "0"
