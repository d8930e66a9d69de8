"""The worker process: dispatcher, executor, heartbeat, maintenance and the Celery app."""
