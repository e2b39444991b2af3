from tfmatrix.cli import main

main()
