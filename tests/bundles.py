"""Altering a stored run, and handing it over as a stranger would."""

import contextlib
import json
import shutil


@contextlib.contextmanager
def edit(path):
    """The document in a JSON file, which is written back when the block ends."""
    document = json.loads(path.read_text())
    yield document
    path.write_text(json.dumps(document))


def zipped(folder, bundle):
    return shutil.make_archive(str(bundle.with_suffix("")), "zip", folder)
