"""RQ on the server of valkey.env. With the argument 'work' it is a worker; without, it gives one each kind of job."""

import sys
import time
from datetime import timedelta
from os import environ

import redis
from rq import Queue, Repeat, Retry, Worker, get_current_job
from rq.command import send_shutdown_command, send_stop_job_command
from rq.cron import CronScheduler
from rq.group import Group
from rq.suspension import resume, suspend

connection = redis.Redis(
    environ["VALKEY_HOST"],
    int(environ["VALKEY_PORT"]),
    username=environ["VALKEY_USERNAME"],
    password=environ["VALKEY_PASSWORD"],
    ssl=True,
    ssl_ca_certs=environ["VALKEY_CA_CERT"],
    ssl_certfile=environ["VALKEY_CLIENT_CERT"],
    ssl_keyfile=environ["VALKEY_CLIENT_KEY"],
    socket_timeout=60,
)


def flaky():
    assert not get_current_job().retries_left
    return "retried"


def until(condition):
    while not condition():
        time.sleep(0.02)


def outcome(job):
    until(job.latest_result)
    return job.latest_result(timeout=1).return_value


def do_jobs(queue):
    later = queue.enqueue_in(timedelta(seconds=1), "operator.add", 2, 2)
    first = queue.enqueue("operator.add", 1, 2, result_ttl=-1)
    assert outcome(queue.enqueue("operator.add", 2, 3, depends_on=first, at_front=True)) == 5
    assert outcome(first) == 3
    assert outcome(queue.enqueue("operator.add", 3, 3, job_id="only", unique=True)) == 6
    retried = queue.enqueue("rq_jobs.flaky", retry=Retry(1))
    until(lambda: retried.return_value(refresh=True) == "retried")
    repeated = queue.enqueue("operator.add", 1, 1, repeat=Repeat(1))
    until(lambda: len(repeated.results()) == 2)
    (member,) = Group.create(connection).enqueue_many(queue, [Queue.prepare_data("operator.add", (3, 4))])
    assert outcome(member) == 7
    failed = queue.enqueue("operator.add", 1, "a")
    until(lambda: failed in queue.failed_job_registry)
    failed.requeue()
    cron = CronScheduler(connection)
    cron.register(time.time, queue.name, interval=60)
    cron.register_birth()
    assert cron.enqueue_jobs()
    cron.register_death()
    assert outcome(later) == 4


def control(queue):
    long = queue.enqueue("time.sleep", 60)
    until(lambda: long.get_status() == "started")
    waiting = queue.enqueue("operator.add", 1, 1)
    assert waiting.get_position() == 0
    waiting.cancel()
    waiting.delete()
    send_stop_job_command(connection, long.id)
    until(lambda: long.get_status() == "stopped")
    suspend(connection)
    resume(connection)
    queue.empty()
    (worker,) = Worker.all(connection)
    send_shutdown_command(connection, worker.name)


if __name__ == "__main__":
    if "work" in sys.argv:
        Worker(sys.argv[2:], connection=connection).work(with_scheduler=True)
    else:
        do_jobs(Queue(connection=connection))
        control(Queue(connection=connection))
