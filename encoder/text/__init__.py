"""SASS as text: parsing, printing, and listings pasted from NVIDIA's tools."""
