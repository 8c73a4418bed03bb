"""More tasks for the app of examples/clients. As a program, it gives a running worker one job of each kind."""

import gc
import json
import os
import time

from celery import chord, group
from celery.result import GroupResult
from tasks import add, app

for setting, value in json.loads(os.environ["SETTINGS"]).items():
    app.conf[setting] = {**app.conf[setting], **value} if isinstance(value, dict) else value
for setting in ("broker_url", "result_backend"):
    app.conf[setting] = app.conf[setting].replace("/0", f"/{os.environ['DATABASE']}")


@app.task(name="flaky", bind=True, acks_late=True)
def flaky(self):
    if not self.request.retries:
        raise self.retry(countdown=0.1)
    return self.request.retries


@app.task(name="total")
def total(numbers):
    return sum(numbers)


def outcome(result):
    return result.get(timeout=30, propagate=False)


def do_jobs():
    assert outcome(add.delay(1, 2)) == 3
    assert outcome(add.apply_async((1, 3), countdown=0.1, priority=6)) == 4
    assert outcome(flaky.delay()) == 1
    assert isinstance(outcome(add.delay(1, "a")), TypeError)
    assert outcome((add.s(1, 1) | add.s(3)).delay()) == 5
    assert outcome(chord([add.s(1, 1), add.s(2, 2)], total.s()).delay()) == 6
    together = group(add.s(1, 1), add.s(2, 2)).delay()
    assert outcome(together) == [2, 4]
    together.save()
    GroupResult.restore(together.id, app=app).forget()
    together.delete()


def control():
    once = {"timeout": 30, "limit": 1}
    assert app.control.ping(**once)
    assert app.control.inspect(**once).stats()
    revoked = add.apply_async((1, 1), countdown=0.5)
    assert app.control.revoke(revoked.id, reply=True, **once)
    with app.connection() as connection:
        events = app.events.Receiver(connection, handlers={"*": lambda event: None})
        events.capture(limit=1, timeout=30)
    app.control.purge()
    # The worker puts this back into the queue when it stops.
    held = add.apply_async((1, 1), countdown=600)
    while held.id not in str(app.control.inspect(**once).scheduled()):
        time.sleep(0.05)
    app.control.shutdown()


if __name__ == "__main__":
    # A result that is collected during a subscription unsubscribes, and can deadlock on the same lock.
    gc.disable()
    do_jobs()
    control()
