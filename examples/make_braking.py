"""Writes braking.csv: simulated stopping distances of a car, with 0.5% noise."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS, GRAVITY = 200, 9.81

rng = np.random.default_rng(0)
speed = rng.uniform(20, 130, ROWS).round(1)
reaction = rng.uniform(500, 2000, ROWS).round()
friction = rng.uniform(0.3, 0.9, ROWS).round(2)
mass = rng.uniform(900, 2400, ROWS).round()  # plays no part, which the search has to find out

metres_per_second = speed / 3.6
distance = metres_per_second * reaction / 1000 + metres_per_second**2 / (2 * GRAVITY * friction)
distance = (distance * rng.normal(1, 0.005, ROWS)).round(2)

columns = {
    "speed [km/h]": speed,
    "reaction [ms]": reaction,
    "friction [-]": friction,
    "mass [kg]": mass,
    "distance [m]": distance,
}
pd.DataFrame(columns).to_csv(Path(__file__).with_name("braking.csv"), index=False, float_format="%g")
