"""The released home of `Tiling`. Each tuned program lies in its family's folder."""
