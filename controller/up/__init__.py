"""`cartpole up`: all that is needed between plugging in and a swing."""
