from ungrid.cli import main

main()
