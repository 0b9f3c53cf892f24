"""Prints a benchmark's results as the Markdown tables of docs/performance.md."""


def print_header(*titles: str) -> None:
    """Starts a table whose columns after the first are figures."""
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
