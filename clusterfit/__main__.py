"""The entry point of `python -m clusterfit`."""

from clusterfit.cli.main import main

if __name__ == "__main__":
    main()
