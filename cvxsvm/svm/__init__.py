"""`solve`: map the SVM to the standard form, solve that, and map the answer back."""
