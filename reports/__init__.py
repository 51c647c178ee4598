"""Result records, and the views of them."""
