"""The Celery workers: they run jobs and keep the store tidy."""
