"""What a run would do."""

from tfmatrix.cli.console import print_json
from tfmatrix.cli.views.grid import show_grid
from tfmatrix.report import text
from tfmatrix.store import formats
from tfmatrix.util import units
from tfmatrix.workflows.plan import Preview


def show_preview(preview: Preview, as_json: bool) -> None:
    if as_json:
        download = {"download_bytes": preview.download_bytes, "download_is_estimate": preview.download_is_estimate}
        print_json(formats.GRID.document(preview.grid) | download)
        return
    if preview.grid.issue:
        for name, code in preview.grid.issue.scripts.items():
            print(f"\n# {name}.py\n{text.clean(code)}", end="")
    show_grid(preview.grid, None)
    environments = units.plural(preview.environment_count, "environment")
    print(f"{environments}; {_download_size(preview)} to download.")


def _download_size(preview: Preview) -> str:
    size = units.size(preview.download_bytes)
    if preview.download_is_estimate:
        return f"about {size}"
    if not preview.download_bytes:
        return "nothing"
    return size
