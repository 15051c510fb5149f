"""Process many images: discover, plan, execute, commit. `run.py` calls the four in order."""
