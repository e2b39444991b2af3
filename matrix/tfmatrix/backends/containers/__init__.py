"""What the container backends share: the chain of images, and a cell that a command line starts."""
