"""A job as data: its nodes, their expressions, and the rules that rewrite it."""
