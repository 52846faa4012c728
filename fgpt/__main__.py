import sys

from fgpt.cli.main import main

sys.exit(main())
