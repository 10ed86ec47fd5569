"""Users' files: reading them, writing them safely, and saving figures."""
