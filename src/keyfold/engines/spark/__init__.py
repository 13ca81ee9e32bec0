"""The engine for clusters. Spark schedules, retries, broadcasts and shuffles keyfold's tasks."""
