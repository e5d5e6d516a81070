"""Starts the command line, so that nothing ends in a traceback: not even Ctrl-C on import."""

import sys


def main() -> None:
    try:
        from keepwell_graphs.cli import commands, terminal

        terminal.set_up()
        try:
            commands.app()
        except Exception as error:
            terminal.fail(error)
            sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
