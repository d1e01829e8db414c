import sys

from gemmcheck.commands.cli import main

sys.exit(main())
