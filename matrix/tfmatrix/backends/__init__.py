"""Building environments and starting processes in them."""
