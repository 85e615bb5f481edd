"""One recipe to a file. `recipe.py` says what each declares."""
