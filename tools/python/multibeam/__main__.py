"""The `multibeam` command."""

import signal
import sys

from multibeam import _native


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Unlike `-m`, this does not take a folder named multibeam in the current one for the package.
    again = "import sys; sys.path[:] = filter(None, sys.path); from multibeam.__main__ import main; main()"
    _native.main([sys.executable, "-c", again], sys.argv[1:])


if __name__ == "__main__":
    main()
