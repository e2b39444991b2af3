"""`tfmatrix triage`: from a failing project to a report, with nobody watching."""
