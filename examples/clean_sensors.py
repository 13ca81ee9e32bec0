"""Cleaning a sensor file: no gaps, error codes, impossible readings or repeats.

python examples/clean_sensors.py demo/sensors.csv clean.csv
"""

import sys

import keyfold as kf

readings = kf.read(sys.argv[1], null=["-999", "ERR"])
clean = readings.drop_missing("celsius").filter("celsius between -40 and 60").distinct()
stats = {}
clean.write(sys.argv[2], stats=stats)
print(f"Kept {stats['records_written']} of {stats['records_read']} readings.")
