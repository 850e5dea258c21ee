from xbench.cli.app import main

main()
