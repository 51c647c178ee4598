"""Typed PTX expressions, with values that come from the ISA and owe nothing to the emulator."""
