"""Stages and tasks, and running them: scheduling, the shuffle, checkpoints and figures."""
