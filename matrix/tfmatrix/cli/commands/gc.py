"""`tfmatrix gc`."""

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit, UserError


@click.command(cls=Command)
@click.option("--dry-run", is_flag=True, help="Show what would go, and remove nothing.")
@click.option("--limit", metavar="SIZE", help="Shrink to this, such as 5G. Default: TFMATRIX_CACHE_LIMIT, or 12G.")
@click.option("--all", "everything", is_flag=True, help="Remove all that is not in use.")
@flags.json
def gc(dry_run: bool, limit: str | None, everything: bool, as_json: bool) -> Exit:
    """Show what the cache and its images hold, and remove what was used longest ago until they fit the limit."""
    from tfmatrix.cli.progress import attended
    from tfmatrix.cli.views.gc import show_cleanup
    from tfmatrix.workflows.gc import clean_cache

    if limit and everything:
        raise UserError("--all and --limit contradict each other.", "Give one of them.")
    limit_bytes = _parse_limit(limit)
    with attended() as context:
        cleanup = clean_cache(context, limit_bytes, everything, dry_run)
    show_cleanup(cleanup, as_json, mention_limit=not everything)
    return Exit.OK


def _parse_limit(limit: str | None) -> int | None:
    from tfmatrix.util import units
    from tfmatrix.workflows.flags import at_flag

    if not limit:
        return None
    with at_flag("--limit"):
        return units.parse_size(limit, needs_unit=True)
