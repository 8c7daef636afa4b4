"""The ways in which the planted tones of `sensitivity.py` leave a straight line, or come and go."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

KNOTS_A_SECOND = 16
LIGHT_M_PER_S = 299_792_458

EARTH_CURVATURE_HZ_PER_S2 = 1.4e9 / LIGHT_M_PER_S * 6.378e6 * 7.292e-5**3
"""How fast the Earth's turning changes a drift rate at 1.4 GHz, at most: on the equator, with the source on the horizon."""


@dataclass(frozen=True)
class Departure:
    """What one tone adds to its straight line, at even times, and when it is on."""

    hz: Floats
    on_s: tuple[float, float]

    def hz_at(self, times_s: Floats) -> Floats:
        return np.interp(times_s, np.arange(len(self.hz)) / KNOTS_A_SECOND, self.hz)


@dataclass(frozen=True)
class Motion:
    curve: Callable[[Floats, np.random.Generator], Floats]
    """Draws the departures at some times."""
    target_db_hz: float
    """Roughly the strength at which half of such tones are found, which centres those that are tried."""
    max_drift: float
    """The fastest straight line to which it is added. Together they stay within the search's drift range."""
    reach_hz: float = 0.0
    """The greatest departure."""
    on_s: float | None = None
    searched_drift: float = 4.0
    tones_a_recording: int = 30

    def draw(self, seconds: int, random: np.random.Generator) -> Departure:
        hz = self.curve(np.arange(seconds * KNOTS_A_SECOND + 1) / KNOTS_A_SECOND, random)
        on_s = self.on_s or seconds
        start_s = random.uniform(0, seconds - on_s)
        return Departure(hz, (start_s, start_s + on_s))


def turning_earth(times_s: Floats, random: np.random.Generator) -> Floats:
    hz: Floats = random.uniform(-1, 1) * EARTH_CURVATURE_HZ_PER_S2 / 2 * (times_s - times_s.mean()) ** 2
    return hz


def wandering(rms_hz: float, times_s: Floats, random: np.random.Generator) -> Floats:
    """The drift rate walks at random, and the result strays from its best straight line by `rms_hz`."""
    walk: Floats = random.standard_normal(len(times_s)).cumsum().cumsum()
    walk -= np.polyval(np.polyfit(times_s, walk, 1), times_s)
    return walk * (rms_hz / float(walk.std()))


def warming(times_s: Floats, _: np.random.Generator) -> Floats:
    return 30 * np.exp(-times_s / 120)


def bending(times_s: Floats, random: np.random.Generator) -> Floats:
    hz: Floats = float(random.choice([-110, 110])) * (times_s / times_s.mean() - 1) ** 2
    return hz


def passing(times_s: Floats, random: np.random.Generator) -> Floats:
    """A satellite at 146 MHz flies straight past at 7.56 km/s, and is 600 km away within 3 s of the middle."""
    along_m = 7560 * (times_s - times_s.mean() - random.uniform(-3, 3))
    hz: Floats = -146e6 / LIGHT_M_PER_S * 7560 * along_m / np.hypot(600e3, along_m)
    return hz


MOTIONS = {
    "bent by the Earth's turning": Motion(turning_earth, -7.0, 4.0),
    "wanders by 1 Hz": Motion(partial(wandering, 1.0), -4.0, 3.9, 4),
    "wanders by 5 Hz": Motion(partial(wandering, 5.0), -1.8, 3.5, 20),
    "warms up by 30 Hz": Motion(warming, -3.3, 3.7, 30),
    "bends by 110 Hz": Motion(bending, -1.0, 2.5, 110),
    "on for 60 s": Motion(lambda times_s, _: 0 * times_s, -0.5, 4.0, on_s=60),
    "a satellite's pass": Motion(passing, 4.0, 0.0, 3500, searched_drift=50.0, tones_a_recording=10),
}
