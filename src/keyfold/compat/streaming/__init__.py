"""Hadoop Streaming: `job` says what was asked for, `stage` does it, and `running` starts it."""
