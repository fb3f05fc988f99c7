from upstream.cli.main import main

main()
