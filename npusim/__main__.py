from npusim.cli import start

start()
