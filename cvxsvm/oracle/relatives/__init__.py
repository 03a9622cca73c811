"""The oracle for ε-SVR, ν-SVR, ν-SVC and the one-class SVM. `audit.py` is the way in."""
