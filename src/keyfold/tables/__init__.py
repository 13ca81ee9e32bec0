"""Tables over the stage model: their columns and types, and where they start and end."""
