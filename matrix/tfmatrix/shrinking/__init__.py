"""Ways to make Python source shorter. They only propose; `workflows/reduce/` finds out which proposals hold."""
