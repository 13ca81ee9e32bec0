"""The command line. It parses and prints, and leaves the rest to the Python interface."""
