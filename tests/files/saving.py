import io

import openpyxl
import pyarrow.parquet


def workbook(*sheets, change=lambda book: None):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"part {number}")
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def parquet(columns, **options):
    pyarrow.parquet.write_table(pyarrow.table(columns), stream := io.BytesIO(), **options)
    return stream.getvalue()
