"""Run the command line as ``python -m elliptope``."""

from elliptope.cli.main import main

if __name__ == "__main__":
    main()
