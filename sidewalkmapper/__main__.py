from sidewalkmapper.cli.main import main

main()
