"""Hadoop Streaming: `job` says what was asked for, and `steps` runs it."""
