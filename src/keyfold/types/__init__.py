"""The types that a column can have, and how its text is read as each."""
