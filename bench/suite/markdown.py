"""Prints results as Markdown. Each row is flushed as soon as it is measured."""

from suite.timing import Cost

COST_COLUMNS = "wall", "CPU", "memory"


def print_heading(title: str) -> None:
    print(f"\n## {title}", flush=True)


def print_paragraph(text: str) -> None:
    print(f"\n{text}", flush=True)


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_table_header(*columns: str) -> None:
    print()
    print_row(*columns)
    print("|---" * len(columns) + "|")


def format_seconds(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.01 else 1}f} ms"


def format_mebibytes(byte_count: float) -> str:
    return f"{byte_count / 2**20:,.0f} MiB" if byte_count else ""


def format_cost(cost: Cost) -> tuple[str, str, str]:
    """Returns the cells for COST_COLUMNS."""
    return format_seconds(cost.wall), format_seconds(cost.cpu), format_mebibytes(cost.memory)


def format_threshold(threshold: str, is_met: bool) -> str:
    return f"{threshold}: {'met' if is_met else '**missed**'}"
