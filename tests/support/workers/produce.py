"""Sends jobs to the example's Celery app for an hour, and prints each result."""

import time

from tasks import add

for number in range(18000):
    print("result", add.delay(number, 1).get(timeout=60) - number, flush=True)
    time.sleep(0.2)
