"""Evaluating cells. Every workflow that runs a cell does so through `Evaluator`."""
