from provtrace.cli import main

main(prog_name="provtrace")
