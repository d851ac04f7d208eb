"""Runs the command as `python -m tfx_dataview.cli`."""

import sys

from tfx_dataview.cli import main

if __name__ == "__main__":
    sys.exit(main())
