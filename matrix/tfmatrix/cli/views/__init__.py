"""What the workflows return, as text or JSON on standard output."""
