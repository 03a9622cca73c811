from cvxsvm.cli import main

main()
