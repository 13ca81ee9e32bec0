"""Following requests through several logs: all that happened to each one that met an error.

python examples/follow_request.py demo/logs
"""

import sys

import keyfold as kf

LINE = r"(?P<time>\S+) (?P<level>\w+) req=(?P<request>\d+) (?P<service>\w+) (?P<event>.*)"

events = kf.read(sys.argv[1], pattern=LINE)
events.trace(id="request", having="level = 'ERROR'", order_by="time").write("-")
