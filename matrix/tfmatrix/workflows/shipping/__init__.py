"""Moving environments to a host that has no network: `build --export` and `build --import`.

The file is a tar. It holds what environments are made from, and not what one backend made of that, so any can use it.

    shipment.json      the environments, with their locks
    index/NAME.json    what the package index listed, for planning
    files/HASH/…       each download, and the wheels that were built from it
    prefixes/KEY/…     the base image, and CUDA that was borrowed from an image or a folder
    borrowed/KEY       which of those prefixes stands for that image or folder
"""

MANIFEST = "shipment.json"
INDEX = "index"
