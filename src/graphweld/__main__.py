"""`python -m graphweld`."""

from graphweld.cli import main

if __name__ == "__main__":
    main()
