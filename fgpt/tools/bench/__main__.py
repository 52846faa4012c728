"""The process in which one call is timed. Its argument is a file that holds the job, and then the result."""

import pickle
import sys
from pathlib import Path

from fgpt.tools.bench import stopwatch

file = Path(sys.argv[1])
file.write_bytes(pickle.dumps(stopwatch.run(pickle.loads(file.read_bytes()))))
