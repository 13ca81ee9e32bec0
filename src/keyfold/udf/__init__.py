"""Mappers, combiners and reducers that are written in Python."""
