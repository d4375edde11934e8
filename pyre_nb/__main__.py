"""`python -m pyre_nb` is the `pyre-nb` command."""

from .cli.main import main

raise SystemExit(main())
