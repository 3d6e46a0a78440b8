from fairconn.cli.main import main

raise SystemExit(main())
