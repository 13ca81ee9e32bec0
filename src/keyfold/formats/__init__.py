"""Bytes on disk to columns and back: splits, readers, types, writers and the atomic commit."""
