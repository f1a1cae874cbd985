"""Decodes the metadata tables of one capture."""

from . import wire
from .errors import VALID_IDS, VALID_TIMES, check_format, check_limit

# Columns that contain an id in the string table.
STRING_COLUMNS = set(
    "name raw_name clock period_type period_unit text unit key path build_id reason file "
    "token".split()
)
# Columns that contain a row id, with the table that it refers to.
REFERENCE_COLUMNS = {
    "source": "sources",
    "process": "processes",
    "next": "labels",
    "labels": "labels",
    "module": "modules",
    "function": "functions",
    "code": "codes",
    "caller": "positions",
    "position": "positions",
}
UINT32_COLUMNS = set(
    "kind flags tag_class level pid line column architecture word_size decimals variant".split()
)
INT32_COLUMNS = {"token_position", "return_address"}
INT64_COLUMNS = {"wall_origin", "period"}
INVALID_BYTE_ESCAPES = {0xDC00 + byte: f"\ufffd{byte:02x}" for byte in range(0x80, 0x100)}
MESSAGE_NAME_BY_TABLE = {name: type_name for name, type_name, _ in wire.SCHEMA["Tables"].values()}


def decode_string(data):
    """Decodes like the command's JSON: an invalid UTF-8 byte becomes U+FFFD and its hex value."""
    return data.decode(errors="surrogateescape").translate(INVALID_BYTE_ESCAPES)


class Row:
    """A row with an attribute per column. Ids are resolved to a string, another Row or None."""

    def __init__(self, columns):
        vars(self).update(columns)


def walk_linked_rows(row, link_column):
    """Yields `row` and its successors: a label set by "next", or an inline stack by "caller"."""
    while row:
        yield row
        row = getattr(row, link_column)


class Tables:
    """`tables[name]` gives the rows of a table in id order.

    If `has_lost_rows` is true, a chunk is missing or damaged, and unknown ids are not an error.
    """

    def __init__(self, has_lost_rows):
        self.rows_by_id = {table: {} for table in MESSAGE_NAME_BY_TABLE}
        self.has_lost_rows = has_lost_rows
        self.placeholder_processes = {}

    def __getitem__(self, table):
        return self.rows_by_id[table].values()

    def find_row(self, table, row_id):
        """Returns None for id 0 and for a lost row, but a placeholder for a lost process."""
        row = self.rows_by_id[table].get(row_id)
        check_format(row_id < 2**32, f"{table} id {row_id} exceeds 32 bits")
        is_valid = row is not None or row_id == 0 or self.has_lost_rows
        check_format(is_valid, f"{table} has no row with id {row_id}")
        if row is None and row_id and table == "processes":
            zeros = dict.fromkeys(["source", "pid", "architecture", "word_size", "flags"], 0)
            return self.placeholder_processes.setdefault(row_id, self.resolve_row(zeros))
        return row

    def resolve_value(self, column, number):
        """Validates the stored `number` and converts it to the type of `column`."""
        if column in STRING_COLUMNS:
            return self.find_row("texts", number) or ""
        if column in REFERENCE_COLUMNS:
            return self.find_row(REFERENCE_COLUMNS[column], number)
        signed_number = wire.to_signed(number)
        if column in UINT32_COLUMNS:
            check_format(number < 2**32, f"{column} {number} exceeds 32 bits")
        if column in INT32_COLUMNS:
            check_format(-(2**31) <= signed_number < 2**31, f"{column} {number} exceeds 32 bits")
        if column == "time":
            check_format(number in VALID_TIMES, f"time {number} exceeds 62 bits")
        return signed_number if column in INT32_COLUMNS | INT64_COLUMNS else number

    def resolve_row(self, columns):
        return Row({name: self.resolve_value(name, number) for name, number in columns.items()})

    def decode_entries(self, table, message):
        """Yields the strings or rows of `message`, lazily: a row may refer to the previous one."""
        if table == "texts":
            *strings, unterminated = message.get("texts", b"").split(b"\0")
            check_format(not unterminated, "the last string has no terminating NUL")
            for string in strings:
                check_limit("name length", len(string))
                yield decode_string(string)
            return
        for columns in wire.decode_rows(MESSAGE_NAME_BY_TABLE[table], message):
            row = self.resolve_row(columns)
            if table == "labels":
                row.number = wire.to_signed(row.number)
                check_limit("labels", len(list(walk_linked_rows(row, "next"))))
            elif table == "positions":
                check_limit("inline depth", len(list(walk_linked_rows(row, "caller"))))
            elif table == "value_types":
                check_limit("decimals", row.decimals)
                check_limit("value types", len(self[table]) + 1)
            yield row

    def add_chunk(self, message, header_row_count):
        """Adds all rows of the Tables `message`, or raises and adds none."""
        old_rows = self.rows_by_id
        self.rows_by_id = {table: dict(rows) for table, rows in old_rows.items()}
        try:
            for table in filter(message.get, MESSAGE_NAME_BY_TABLE):
                first_id = message[table].get("rows", message[table]).get("first_id", 0)
                for row_id, row in enumerate(self.decode_entries(table, message[table]), first_id):
                    last_id = next(reversed(self.rows_by_id[table]), 0)
                    check_format(row_id > last_id, f"{table} id {row_id} follows id {last_id}")
                    check_format(row_id in VALID_IDS, f"{table} id {row_id} is out of range")
                    self.rows_by_id[table][row_id] = row
            row_count = sum(len(self[table]) - len(rows) for table, rows in old_rows.items())
            check_format(
                row_count <= header_row_count,
                f"row count {row_count} exceeds the header's {header_row_count}",
            )
        except Exception:
            self.rows_by_id = old_rows
            raise
