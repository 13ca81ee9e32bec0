"""The inverted index as it is stored, and search over it. `patterns.index` builds one."""
