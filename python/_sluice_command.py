"""The `sluice` command of a wheel. It becomes the executable that lies inside the package.

This module is outside the package, since importing that loads NumPy, which takes longer than many
commands do.
"""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    command = Path(__file__).parent / "sluice/_home/bin/sluice"
    # Python ignores these signals, and the command would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, [str(command), *sys.argv[1:]])
