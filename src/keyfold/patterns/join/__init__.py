"""Joins. `lowering` prepares the sides, `choice` picks a strategy, and `rows` pairs them."""
