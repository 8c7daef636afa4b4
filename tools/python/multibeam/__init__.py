"""Searches radio recordings for signals that drift in frequency.

Results are lists of dicts with the columns of the command's tables, which `pandas.DataFrame` takes as they are.
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone
from importlib.metadata import version
from os import PathLike
from typing import TYPE_CHECKING, Any, Union, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from multibeam import _native
from multibeam._native import Recording
from multibeam.errors import ContentError, DeviceError, Error, OptionError, ReadError, WriteError
from multibeam.types import (
    Cadence,
    Completeness,
    CompletenessOptions,
    FileOptions,
    FollowOptions,
    Frame,
    Hit,
    SearchOptions,
    Survey,
    SurveyOptions,
    TrackPoint,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

__version__ = version("multibeam")
__all__ = [
    "Cadence",
    "Completeness",
    "ContentError",
    "DeviceError",
    "Error",
    "Hit",
    "OptionError",
    "ReadError",
    "Recording",
    "Survey",
    "TrackPoint",
    "WriteError",
    "cadence",
    "completeness",
    "follow",
    "open",
    "search",
    "spectrogram",
    "survey",
    "voltages",
]

Source = Union[str, "PathLike[str]", Recording, Frame]
Start = Union[datetime, float, None]


def _unix(start: Start) -> float | None:
    if isinstance(start, datetime):
        return (start if start.tzinfo else start.replace(tzinfo=timezone.utc)).timestamp()
    return start


def open(path: str | PathLike[str], *, start: Start = None, **options: Unpack[FileOptions]) -> Recording:
    """Opens a file of any format. The options say what the file does not; `start` may be in Unix seconds."""
    recording = _native.open(path, _unix(start), options)
    for line in recording.warnings:
        warnings.warn(line, stacklevel=2)
    return recording


def voltages(
    samples: ArrayLike, sample_rate: float, center_hz: float = 0.0, *, start: Start = None, name: str = "array"
) -> Recording:
    """Takes complex samples, in which a positive frequency lies above `center_hz`."""
    array = np.asarray(samples)
    if array.ndim != 1 or not np.iscomplexobj(array):
        raise ContentError(f"{name}: expected one row of complex samples, not {array.dtype} of shape {array.shape}")
    return _native.voltages(
        name, array.astype(np.complex64, copy=False).tobytes(), sample_rate, center_hz, _unix(start)
    )


def spectrogram(
    powers: ArrayLike, first_hz: float, step_hz: float, spectrum_s: float, *, start: Start = None, name: str = "array"
) -> Recording:
    """Takes powers, not decibels, with a row for each spectrum. `first_hz` is the middle of column 0."""
    array = np.asarray(powers)
    if array.ndim == 3 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 2 or array.dtype.kind not in "fiu":
        raise ContentError(f"{name}: expected rows of real powers, not {array.dtype} of shape {array.shape}")
    content = array.astype(np.float32, copy=False).tobytes()
    return _native.spectrogram(name, content, array.shape[1], [first_hz, step_hz, spectrum_s], _unix(start))


def _recording(source: Source | NDArray[Any], name: str = "frame") -> Recording:
    if isinstance(source, Recording):
        return source
    if isinstance(source, np.ndarray):
        raise OptionError("an array gives no rate; pass multibeam.voltages(...) or multibeam.spectrogram(...) of it")
    if isinstance(source, Frame):
        step_hz = (source.fs[-1] - source.fs[0]) / max(len(source.fs) - 1, 1)
        return spectrogram(source.data, source.fs[0], step_hz, source.dt, start=source.t_start, name=name)
    return open(source)


def search(
    source: Source | NDArray[Any],
    sample_rate: float | None = None,
    center_hz: float | None = None,
    **options: Unpack[SearchOptions],
) -> list[Hit]:
    """Searches a path, a recording, a setigen frame, or an array of complex samples with its `sample_rate`."""
    if isinstance(source, np.ndarray) and sample_rate is not None:
        source = voltages(source, sample_rate, center_hz or 0.0)
    elif isinstance(source, (str, PathLike)):
        source = open(source, **cast(FileOptions, {"sample_rate": sample_rate, "center_hz": center_hz}))
    elif not isinstance(source, np.ndarray) and (sample_rate, center_hz) != (None, None):
        raise OptionError("sample_rate and center_hz go only with a path or an array")
    return cast(list[Hit], json.loads(_native.search(_recording(source), options)))


def cadence(scans: Iterable[Source], pattern: str | None = None, **options: Unpack[SearchOptions]) -> Cadence:
    """Searches scans in time order, or beams, and judges each tone by all. `pattern` is such as "ABACAD"."""
    recordings = [_recording(scan, f"frame-{number}") for number, scan in enumerate(scans, 1)]
    rows = json.loads(_native.cadence(recordings, pattern, options))
    return Cadence(*([row for outcome, row in rows if outcome == name] for name in ["event", "rejected", "unsure"]))


def survey(
    inputs: str | PathLike[str] | Iterable[str | PathLike[str]] = (), **options: Unpack[SurveyOptions]
) -> Survey:
    """Searches what is new in some folders, adds it to the catalogue in `folder`, and ranks all that it holds."""
    paths = [inputs] if isinstance(inputs, (str, PathLike)) else list(inputs)
    outcome = Survey(*json.loads(_native.survey(paths, options)))
    for line in outcome.skipped:
        warnings.warn(f"skipped {line}", stacklevel=2)
    return outcome


def completeness(source: Source | Iterable[Source], **options: Unpack[CompletenessOptions]) -> Completeness:
    """Plants tones in a recording, or in the ON scans of a cadence, and measures what share the search finds."""
    is_one = isinstance(source, (str, PathLike, Recording, Frame, np.ndarray))
    scans = cast(Iterable[Source], [source] if is_one else source)
    recordings = [_recording(scan, f"frame-{number}") for number, scan in enumerate(scans, 1)]
    return Completeness(**json.loads(_native.completeness(recordings, options)))


def follow(
    source: Source,
    hit: Mapping[str, Any] | None = None,
    *,
    near_hz: float | None = None,
    at_s: float | None = None,
    **options: Unpack[FollowOptions],
) -> list[TrackPoint]:
    """Follows a hit, or the strongest signal near a frequency at a time. Where there is none, the list is empty."""
    if hit is not None and (near_hz, at_s) == (None, None):
        if hit["kind"] == "autocorr" or hit["note"] == "wideband":
            raise OptionError("hit: an echo or a burst has no frequency to follow")
        place, line = [hit["frequency_hz"], hit["time_s"]], [hit["drift_hz_per_s"], hit["bin_width_hz"]]
    elif hit is None and near_hz is not None and at_s is not None:
        place, line = [near_hz, at_s], None
    else:
        raise OptionError("give either a hit, or both near_hz and at_s")
    return cast(list[TrackPoint], json.loads(_native.follow(_recording(source), place, line, options)))
