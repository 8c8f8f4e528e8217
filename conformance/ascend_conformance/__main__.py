from ascend_conformance._cli import main

main(prog_name="ascend-conformance")
