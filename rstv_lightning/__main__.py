from rstv_lightning.cli.main import main

main()
