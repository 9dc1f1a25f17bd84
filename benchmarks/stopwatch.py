"""Run the command in the arguments, with its output in a file, and print its seconds and peak MiB.

It is a small process of its own because a child's peak memory starts from what its parent holds.
"""

import os
import sys
import time

output, *command = sys.argv[1:]
redirect = (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ, file_actions=[redirect]), 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
