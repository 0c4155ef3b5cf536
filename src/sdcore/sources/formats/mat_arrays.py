"""MAT files of versions 5 to 7, through SciPy, which loads a variable whole."""

from typing import Any

from sdcore.errors import SdError, SourceError, library_error
from sdcore.sources.archives.member import Member
from sdcore.sources.formats.raw_arrays import WRONG_FILE_HINT, RawArray


def mat_variable(member: Member, name: str) -> Any:
    from scipy.io import loadmat

    try:
        # SciPy would take any other bytes for a file of version 4, whose sizes it believes.
        if member.open().read(128)[126:] not in (b"IM", b"MI"):
            raise ValueError("it lacks the header")
        return loadmat(member.open(), variable_names=[name])[name]
    except SdError:
        raise
    except (ImportError, AttributeError, MemoryError) as error:
        # Not a TypeError: that is how SciPy says that an element has the wrong type.
        raise library_error(error, f"reading {member.where}") from error
    except Exception as error:
        raise SourceError(
            f"{member.where} is not a whole MAT file with the variable {name}", WRONG_FILE_HINT
        ) from error


def read_mat(member: Member, variable: str) -> RawArray:
    """The numeric variable with its last axis first. Values keep their stored type, which may be narrower."""
    values, where = mat_variable(member, variable), f"{variable} in {member.where}"
    if getattr(values, "flags", None) is None or values.dtype.kind not in "biuf":
        raise SourceError(f"{where} is not an array of real numbers", WRONG_FILE_HINT)
    # MATLAB stores arrays column by column, so this keeps each row in one piece.
    return RawArray.of(values.T, where).transposed(*reversed(range(values.ndim - 1)))
