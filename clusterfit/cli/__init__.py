"""The command line. Each command imports the heavy libraries only when it runs, so that --help is fast."""
