"""How large a row of samples may be."""

from sdcore.errors import BadInput

MAX_ROW_BYTES = 2_000_000_000


def check_row_size(size: int) -> None:
    if size > MAX_ROW_BYTES:
        raise BadInput(
            f"the samples take more than the {MAX_ROW_BYTES:,} bytes that a row may hold",
            "cut the recording into shorter pieces",
        )
