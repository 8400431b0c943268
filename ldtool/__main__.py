from ldtool.cli.main import main

main()
