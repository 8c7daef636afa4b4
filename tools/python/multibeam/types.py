"""The keywords that the functions take, and the rows that they return."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypedDict, runtime_checkable

from numpy.typing import NDArray

if TYPE_CHECKING:
    from typing_extensions import Self

Kind = Literal["tone", "spike", "autocorr", "gaussian", "pulse", "triplet"]
Role = Literal["on", "off", "beam", "single", "skip"]
Label = Literal["interesting", "interference", "unsure", "none"]


@runtime_checkable
class Frame(Protocol):
    """What is used of a setigen frame."""

    data: NDArray[Any]
    fs: NDArray[Any]
    dt: float
    t_start: float


class FileOptions(TypedDict, total=False):
    format: str
    sample_rate: float
    center_hz: float
    channel: int
    polarisation: int
    antenna: int
    swap_iq: bool
    fine_channels: int
    site: tuple[float, float, float]
    pointing_deg: tuple[float, float]


class RunOptions(TypedDict, total=False):
    folder: str | PathLike[str]
    max_drift: float
    backend: Literal["auto", "cpu", "opencl"]
    device: int
    threads: int
    progress: Callable[[float], object]


class SearchOptions(RunOptions, total=False):
    kinds: Sequence[Kind]
    min_drift: float
    coherence: float
    integration: float
    threshold: float
    beam_crossing: float
    frequencies: tuple[float, float]
    times: tuple[float, float]
    exclude: Sequence[tuple[float, float]]
    memory: int


class CompletenessOptions(SearchOptions, total=False):
    tones: int
    seed: int
    width: float
    sefd: float
    distance: float
    pattern: str
    survey: str | PathLike[str]


class SurveyOptions(SearchOptions, FileOptions, total=False):
    max_drift_nhz: float
    shared_within: float
    shared_targets: int
    cadences: Sequence[tuple[str | PathLike[str], str, Role | None]]
    labels: Sequence[tuple[str, Label | None, str]]


class FollowOptions(RunOptions, total=False):
    within_hz: float


class Hit(TypedDict):
    """A row of hits.csv."""

    kind: Kind
    frequency_hz: float
    drift_hz_per_s: float
    time_s: float
    power: float
    fft_len: int
    bin_width_hz: float
    period_s: float | None
    delay_s: float | None
    echo_s: float | None
    note: str
    source: str
    group: int
    mjd: float | None
    polarisation: str | None
    sigma: float
    cn0_db_hz: float | None
    width_hz: float | None
    duration_s: float | None
    modulation_index: float | None
    polarisation_degree: float | None
    curvature_hz_per_s2: float | None
    wander_hz: float | None
    coherence_s: float | None
    barycentric_hz: float | None
    barycentric_drift_hz_per_s: float | None


class TrackPoint(TypedDict):
    """A row of track.csv."""

    time_s: float
    frequency_hz: float
    drift_hz_per_s: float
    cn0_db_hz: float


class _EventsAndRejected(NamedTuple):
    events: list[dict[str, Any]]
    rejected: list[dict[str, Any]]


class Cadence(_EventsAndRejected):
    """The rows of events.csv and of rejected.csv, which it unpacks into. Those of unsure.csv are in `unsure`."""

    unsure: Sequence[dict[str, Any]] = ()

    def __new__(
        cls, events: list[dict[str, Any]], rejected: list[dict[str, Any]], unsure: Sequence[dict[str, Any]] = ()
    ) -> Self:
        cadence = super().__new__(cls, events, rejected)
        cadence.unsure = list(unsure)
        return cadence


class Survey(NamedTuple):
    """The first 10,000 rows of candidates.csv, and a line for each file that was skipped."""

    candidates: list[dict[str, Any]]
    skipped: list[str]


class Completeness(NamedTuple):
    """The rows of injections.csv and of completeness.csv."""

    injections: list[dict[str, Any]]
    ranges: list[dict[str, Any]]
