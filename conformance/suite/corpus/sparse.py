"""The answers to sparse.cu."""

import numpy as np

from conformance.suite.corpus.checking import since
from conformance.suite.corpus.products import Product, Saturating, expect_products


def sparse_halves(launch, rng):
    expect_products(
        launch,
        Product(rng, 16, 16, "f16").sparse(3),
        Product(rng, 16, 16, "f16", c_type=np.float16).sparse(2, ordered=False),
        Product(rng, 16, 32, "bf16").sparse(1, ordered=False),
        Product(rng, 16, 32, "f16", c_type=np.float16).sparse(0),
    )


def sparse_tf32(launch, rng):
    expect_products(launch, *(Product(rng, 16, k, "tf32").sparse(1) for k in (8, 16)))


def sparse_bytes(launch, rng):
    expect_products(
        launch,
        Product(rng, 16, 32, "s8", "u8", np.int32).sparse(1, ordered=False),
        Saturating(rng, 16, 64, "u8", "s8").sparse(),
    )


def sparse_nibbles(launch, rng):
    expect_products(
        launch,
        Product(rng, 16, 64, "s4", "u4", np.int32).sparse(1, ordered=False),
        Product(rng, 16, 128, "u4", "s4", np.int32).sparse(),
    )


@since(89)
def sparse_fp8(launch, rng):
    expect_products(launch, Product(rng, 16, 64, "e4m3", "e5m2").sparse(ordered=False))


@since(120)
def sparse_fp6_and_fp4(launch, rng):
    expect_products(
        launch,
        Product(rng, 16, 64, "e2m1", "e3m2").sparse(),
        Product(rng, 16, 64, "e5m2", "e4m3", np.float16).sparse(),
    )


@since(120)
def sparse_and_scaled(launch, rng):
    expect_products(
        launch,
        Product(rng, 16, 64, "e4m3", "e2m3").sparse().scaled("ue8m0", 1, 1, 1, 2, 3),
        Product(rng, 16, 128, "e2m1x2").sparse().scaled("ue8m0", 2, 2, 0, 0, 1),
        Product(rng, 16, 128, "e2m1x2").sparse().scaled("ue4m3", 4, 0, 1, 0, 2),
    )
