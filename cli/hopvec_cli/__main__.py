"""`python -m hopvec_cli`."""

from hopvec_cli.main import main

main(prog_name="hopvec")
