"""The command line, with the tests' own kind of answer. A server's worker imports this too."""

import tags  # noqa: F401

from nextlabel.cli import main

if __name__ == "__main__":
    main()
