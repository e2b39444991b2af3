"""From observations to verdicts. Nothing here starts a process or touches the network."""
