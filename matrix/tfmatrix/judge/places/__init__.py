"""From what a traced attempt reported to the places at fault."""
