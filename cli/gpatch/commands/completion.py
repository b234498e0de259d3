from __future__ import annotations

import click
from click.shell_completion import FishComplete, ZshComplete

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.ui.terminal import out

# click's own script uses bash's words, which are cut at the colon of `--series builtin:sglang`.
_BASH = r"""
_gpatch_completion() {
    local line="${COMP_LINE:0:COMP_POINT}" kind value
    [[ $line == *' ' ]] && line+="''"
    COMPREPLY=()
    while IFS=, read -r kind value; do
        [[ $kind == plain ]] && COMPREPLY+=("$value")
    done <<< "$(COMP_WORDS=$line COMP_CWORD=-1 _GPATCH_COMPLETE=bash_complete gpatch 2>/dev/null)"
    return 0
}
complete -o default -F _gpatch_completion gpatch
"""


@options.command(
    "completion",
    'eval "$(gpatch completion bash)"    # in ~/.bashrc',
    'eval "$(gpatch completion zsh)"     # in ~/.zshrc, after compinit',
    "gpatch completion fish | source     # in config.fish",
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def command(_: Session, shell: str) -> None:
    """Print a shell's completion script.

    It completes commands and options, and the names of fixes, releases and profiles.
    """
    if shell == "bash":
        script = _BASH
    else:
        kind = ZshComplete if shell == "zsh" else FishComplete
        root = click.get_current_context().find_root().command
        script = kind(root, {}, "gpatch", "_GPATCH_COMPLETE").source()
    out(script.strip())
