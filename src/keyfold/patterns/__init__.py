"""Ready-made jobs. Each builds stages, and reads as a mapper, a combiner and a reducer."""
