"""The gates. Each test names the subject and the gate that it counts toward.

The files here hold for every family. A folder holds the gates that only its family has. A
gate judges anyone's implementation if it takes the fixture `implementation`.
"""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent
DATA = FOLDER / "data"
