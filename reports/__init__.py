"""Result records, their history, and the views of them."""
