"""Runs `sd` commands as an unused user id: python as_user.py UID GID UMASK REHEARSAL COMMANDS.

The interpreter may lie where only root can read. So the REHEARSAL commands run first, as root and on another
cache root, to import all that the COMMANDS need. Both are JSON lists. The results are printed.
"""

import contextlib
import io
import json
import os
import sys

from sdcli.main import main


def run(arguments):
    sys.argv[1:] = arguments
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
        try:
            main()
        except SystemExit as end:
            return end.code or 0, output.getvalue()


if __name__ == "__main__":
    uid, gid, umask, rehearsal, commands = map(json.loads, sys.argv[1:])
    for command in rehearsal:
        run(command)
    os.setgroups([gid])
    os.setgid(uid)
    os.setuid(uid)
    os.umask(umask)
    print(json.dumps([run(command) for command in commands]))
