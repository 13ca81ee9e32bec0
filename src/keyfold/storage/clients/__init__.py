"""The fsspec file systems, set up so that a name always means itself. Each needs an extra."""
