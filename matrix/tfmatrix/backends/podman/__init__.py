"""The Podman backend."""
