"""Joins. `table` names the columns, `choice` picks a strategy, and `rows` says what all give."""
