import sys

from gemmcheck.cli import main

sys.exit(main())
