"""The kernels that a user would really launch, under the contracts of the faithful ones.

They are written without controls, which the scheduler derives. No GPU has timed them yet, so their
default parameters rest on counts.
"""
