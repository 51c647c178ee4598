"""The gates. Each test names the subject and the gate that it counts toward.

The files here hold for every family. A folder holds the gates that only its family has.
"""

from pathlib import Path

DATA = Path(__file__).with_name("data")
