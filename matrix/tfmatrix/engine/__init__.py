"""Evaluating cells. Every command that runs something is a thin driver over `Evaluator`."""
