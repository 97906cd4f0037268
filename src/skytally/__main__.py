from skytally.cli.app import main

main()
