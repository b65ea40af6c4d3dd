from lalia.cli.main import main

main()
