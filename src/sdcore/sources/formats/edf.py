"""Recordings in the European Data Format."""

import warnings
from typing import NamedTuple

import numpy as np

from sdcore.errors import BadInput
from sdcore.extras import require
from sdcore.sources.archives import Member


class Recording(NamedTuple):
    """`samples` is channels x time in the header's physical units; float32 keeps every 16-bit step apart."""

    samples: np.ndarray
    channel_names: list[str]
    sample_rate: float


def read_edf(member: Member) -> Recording:
    edfio = require("edfio", "edf")
    source = member.path or member.read()
    try:
        with warnings.catch_warnings():
            # edfio only warns of a truncated file and of a channel that cannot be calibrated.
            warnings.simplefilter("error", UserWarning)
            signals = edfio.read_edf(source, lazy_load_data=False, header_encoding="latin-1").signals
            rates = {signal.sampling_frequency for signal in signals}
            if len(rates) != 1:
                raise ValueError("its channels do not have one sample rate")
            samples = np.stack([signal.data.astype(np.float32) for signal in signals])
    except (UserWarning, ValueError, ArithmeticError, LookupError, OSError) as error:
        raise BadInput(f"{member.where} is not a whole EDF recording: {error}") from error
    return Recording(samples, [signal.label for signal in signals], rates.pop())
