"""What every command does before and after its own function."""

import sys
from typing import Any, NoReturn

import click

from tfmatrix.cli import words
from tfmatrix.util.errors import Exit, UserError, require_linux


class Command(click.Command):
    """A command whose function returns the exit status. `click.command` passes these settings on to it.

    With `any_system`, it works on hosts other than Linux on x86-64.
    With `takes_request`, its function gets the targets and the flags that change a matrix as one `request`.
    With `takes_rest`, the words after `--` go into that request as the script's arguments.
    """

    def __init__(
        self, *, any_system: bool = False, takes_request: bool = False, takes_rest: bool = False, **settings: Any
    ) -> None:
        super().__init__(**settings)
        self.any_system = any_system
        self.takes_request = takes_request
        self.takes_rest = takes_rest

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not self.takes_rest:
            return super().parse_args(ctx, args)
        own_words, rest = words.split_at_dashes(args)
        try:
            remaining = super().parse_args(ctx, words.normalised(own_words))
        except click.NoSuchOption as error:
            message = f"{error.format_message()} The script's own arguments go after `--`."
            raise click.UsageError(message, ctx) from None
        ctx.params["args"] = tuple(rest[1:])
        return remaining

    def invoke(self, ctx: click.Context) -> NoReturn:
        if not self.any_system:
            require_linux(f"`{self.name}`")
        _require_utf8(sys.argv)
        try:
            status = self._call_function(ctx)
        except KeyboardInterrupt:
            status = Exit.INTERRUPTED
        except EOFError as error:  # click would take it for the answer to a prompt, and exit as if a cell had failed.
            from tfmatrix.cli.failures import explain_failure

            status = explain_failure(error)
        sys.exit(status)

    def _call_function(self, ctx: click.Context) -> int:
        if self.takes_request:
            from tfmatrix.cli.parameters import take_request

            ctx.params["request"] = take_request(ctx.params)
        return int(super().invoke(ctx))


def _require_utf8(arguments: list[str]) -> None:
    for word in arguments:
        try:
            word.encode()
        except UnicodeEncodeError:
            raise UserError(f"{word!a} is not UTF-8.", "Rename the file, or set LANG=C.UTF-8.") from None
