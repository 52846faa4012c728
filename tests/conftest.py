import os

os.environ.setdefault("FGPT_VERIFY_IR", "1")  # every translation in a test checks the IR after each pass
