"""The frozen values that pass between stages. `store/formats.py` says which of them are stored, and how."""
