"""Prints the table of barycentric corrections that the tests compare with. It needs astropy.

usage: python tools/study/barycentre.py > tests/data/barycentric-velocities.csv
"""

import random

from astropy import units
from astropy.coordinates import EarthLocation, SkyCoord
from astropy.time import Time
from astropy.utils import iers

# Green Bank, Parkes, FAST, MeerKAT, a high site on the equator, and the South Pole.
SITES = [
    (38.433, -79.840, 824),
    (-32.998, 148.264, 415),
    (25.653, 106.857, 1110),
    (-30.711, 21.444, 1087),
    (0.0, -78.5, 5000),
    (-89.99, 0.0, 2835),
]

# The middles of the decades from the 1970s to the 2020s.
FIRST_MJDS = [42500, 46000, 49500, 53500, 57000, 60000]

# The acceleration is the change of the velocity from this long before to this long after.
HALF_STEP_S = 20


def main() -> None:
    iers.conf.auto_download = False
    draw = random.Random(1).uniform
    print("latitude_deg,longitude_deg,height_m,ra_hours,dec_deg,mjd,m_per_s,m_per_s2")
    for latitude, longitude, height in SITES:
        site = EarthLocation.from_geodetic(longitude, latitude, height)
        for first_mjd in FIRST_MJDS * 2:
            ra_hours, dec, mjd = (round(draw(*ends), 5) for ends in [(0, 24), (-90, 90), (first_mjd, first_mjd + 700)])
            times = Time(mjd, format="mjd") + [-HALF_STEP_S, 0, HALF_STEP_S] * units.s
            target = SkyCoord(ra_hours * units.hourangle, dec * units.deg)
            before, velocity, after = target.radial_velocity_correction("barycentric", times, site).to_value("m/s")
            acceleration = (after - before) / (2 * HALF_STEP_S)
            print(f"{latitude},{longitude},{height},{ra_hours},{dec},{mjd},{velocity:.4f},{acceleration:.7f}")


if __name__ == "__main__":
    main()
