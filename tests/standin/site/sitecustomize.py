"""With this folder on PYTHONPATH, every Python process gets the stand-in in place of a GPU."""

from tests.standin.libraries import install

install()
