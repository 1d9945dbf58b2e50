"""The user's own side of a database."""

import sqlalchemy as sa

from stream_dq.files.urls import open_database


def run(url, *statements):
    with open_database(url) as database, database.transaction() as connection:
        for statement in statements:
            connection.exec_driver_sql(
                statement.replace("%", "%%") if not database.file else statement
            )


def read(url, name):
    """A table's rows, by its own types, in the order of their text."""
    with open_database(url) as database, database.reading() as connection:
        table = sa.Table(name, sa.MetaData(), autoload_with=connection)
        return sorted(map(dict, connection.execute(table.select()).mappings()), key=str)


def table_names(url):
    with open_database(url) as database, database.reading() as connection:
        return set(sa.inspect(connection).get_table_names())
