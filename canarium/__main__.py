from canarium.cli import main

main(prog_name="canarium")
