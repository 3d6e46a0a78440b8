"""`python -m fairconn` is the command."""

from fairconn.cli.main import main

raise SystemExit(main())
