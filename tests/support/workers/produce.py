"""Sends jobs to the example's Celery app for an hour, and prints each result."""

import time

from celery.exceptions import TimeoutError as NoResultError
from tasks import add

for number in range(18000):
    try:
        print("result", add.delay(number, 1).get(timeout=5) - number, flush=True)
    except NoResultError:
        # A worker that is being stopped can take a job with it, which Celery delivers again only after an hour.
        print("no result", flush=True)
    time.sleep(0.2)
