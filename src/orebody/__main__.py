from orebody.cli.main import main

main()
