from sggp.cli import main

main()
