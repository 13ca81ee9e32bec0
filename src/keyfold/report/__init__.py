"""Showing a job to a person. Whatever comes from their data stays text."""
