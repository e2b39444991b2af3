"""The frozen values that pass between stages. Those with a `format` field are also stored."""

FORMAT = 1
