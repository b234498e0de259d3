from __future__ import annotations

import click
from rich.filesize import decimal

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.ui.terminal import out, out_json, styled, table
from gpatch.upstream import cache


@options.command("list", "gpatch cache list")
@options.json
def list_items(session: Session) -> None:
    """List what the cache holds, with sizes."""
    items = cache.list_items()
    if session.as_json:
        _out_json(items)
    else:
        table((item.kind, f"{decimal(item.size):>9}", item.name) for item in items)
        out(styled(f"{_total(items)} in {cache.cache_root()}", "bold"))


@options.command("clear", "gpatch cache clear", "gpatch cache clear environments")
@click.argument("kinds", metavar="[KIND]...", nargs=-1, type=click.Choice(cache.KINDS))
@options.json
def clear(session: Session, kinds: tuple[str, ...]) -> None:
    """Delete the items of these kinds, or of all.

    The kinds are those that 'gpatch cache list' shows. Work trees do not depend on the cache.
    """
    items = cache.clear(*kinds)
    if session.as_json:
        _out_json(items)
    else:
        out(f"Cleared {_total(items)} from {cache.cache_root()}")


def _total(items: list[cache.CacheItem]) -> str:
    return decimal(sum(item.size for item in items))


def _out_json(items: list[cache.CacheItem]) -> None:
    rows = [item.to_json() for item in items]
    out_json([], cache=str(cache.cache_root()), items=rows)


@click.group(
    "cache",
    commands=[list_items, clear],
    invoke_without_command=True,
    epilog=options.epilog("gpatch cache", "gpatch cache clear environments"),
)
@options.json
@click.pass_context
def command(context: click.Context) -> None:
    """List or clear the downloads and test environments.

    GPATCH_CACHE_DIR says where they are kept. With no command, it lists them.
    """
    if not context.invoked_subcommand:
        context.invoke(list_items)
