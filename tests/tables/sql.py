"""The user's own side of a database."""

import sqlalchemy as sa

from stream_dq.files.urls import open_database

SPEC = """
[fields]
name = { type = "name" }
email = { type = "email" }
born = { type = "date" }
spend = { type = "amount" }
score = { type = "number" }
do_not_call = { type = "flag" }
"""
CUSTOMERS = [
    "CREATE TABLE customers (number INTEGER PRIMARY KEY, name TEXT, email VARCHAR(80), born DATE, "
    "spend NUMERIC(10, 2), score DOUBLE PRECISION, do_not_call BOOLEAN)",
    """INSERT INTO customers VALUES
    (1, 'Ida Vole', 'ida@example.org', '1985-03-04', 1200.50, 0.1, 'true'),
    (2, 'IDA VOLE', 'ida@example.org', '1985-03-04', NULL, NULL, NULL),
    (3, 'Max Peña', 'max@example.org', NULL, 0, 60620, 'false'),
    (4, '=Ann Lee', NULL, NULL, NULL, NULL, NULL)""",
]
CUSTOMERS_CSV = """number,name,email,born,spend,score,do_not_call
1,Ida Vole,ida@example.org,1985-03-04,1200.50,0.1,true
2,IDA VOLE,ida@example.org,1985-03-04,,,
3,Max Peña,max@example.org,,0.00,60620,false
4,=Ann Lee,,,,,
"""


def run(url, *statements):
    with open_database(url) as database, database.transaction() as connection:
        for statement in statements:
            connection.exec_driver_sql(
                statement.replace("%", "%%") if not database.file else statement
            )


def read(url, name):
    """A table's rows, by its own types, in the order of their text."""
    with open_database(url) as database, database.reading() as connection:
        # A sink must not drop a column between the reading of the names and that of the rows.
        if database.file:
            connection.exec_driver_sql("BEGIN")
            connection.execute(sa.select(1).select_from(sa.table(name)).limit(1)).all()
        else:  # Unlike a query, this takes no snapshot before it has the lock.
            quoted = connection.dialect.identifier_preparer.quote(name)
            connection.exec_driver_sql(f"LOCK TABLE {quoted} IN ACCESS SHARE MODE")
        table = sa.Table(name, sa.MetaData(), autoload_with=connection)
        return sorted(map(dict, connection.execute(table.select()).mappings()), key=str)


def table_names(url):
    with open_database(url) as database, database.reading() as connection:
        return set(sa.inspect(connection).get_table_names())
