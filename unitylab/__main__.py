import sys

from unitylab.cli.main import main

sys.exit(main())
