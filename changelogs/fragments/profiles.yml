---
minor_changes:
  - >-
    A user's ``client: true`` adds the commands that client libraries need to connect in the fleet's topology. In the
    mode ``sentinel`` it implies ``sentinel_discovery``.
  - Add the profiles ``celery``, ``rq`` and ``bullmq``, with each library's commands, keys and channels.
  - >-
    In the mode ``sentinel``, the next ``site`` also creates a user with the profile ``exporter`` on the Sentinels, where
    it can read their state. Run it before you rotate that user's password. Set ``sentinel_discovery: false`` to keep
    the user off the Sentinels.
  - >-
    Add example programs for redis-py, GLIDE, ioredis, node-redis and Celery in ``examples/clients``, and Prometheus
    alert rules in ``examples/prometheus``.
