from npusim.cli import main

main()
