"""The faults that compiled code meets, put into words.

A lane is one of the warp that is running. A method that returns None does so only in a launch that
goes on past faults.
"""
