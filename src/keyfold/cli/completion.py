"""Print the code that makes a shell complete keyfold's commands and flags.

example:
  eval "$(keyfold completion bash)"
"""

from argparse import ArgumentParser, Namespace

USAGE = "bash|zsh|fish"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell")


def run(given: Namespace) -> None:
    from argcomplete.shell_integration import shellcode

    print(shellcode(["keyfold"], shell=given.shell))
