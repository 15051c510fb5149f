import click


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def run_completion_command(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and methods in a shell.

    \b
      eval "$(saliency completion bash)"     # in ~/.bashrc; zsh likewise
      saliency completion fish | source      # in ~/.config/fish/config.fish
    """
    from click.shell_completion import shell_complete

    root = context.find_root().command
    shell_complete(root, {}, "saliency", "_SALIENCY_COMPLETE", f"{shell}_source")
