"""Opening a connection to the Docker engine, which the runner and its janitor both do."""

import docker
import requests
import urllib3
from docker.errors import DockerException

FAILURES = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError, TimeoutError)
"""Whatever a call to the engine can raise."""


def connect(timeout: int) -> docker.APIClient:
    return docker.from_env(timeout=timeout, max_pool_size=64).api
