"""The stage model, and the runner that takes a graph of stages through an engine."""
