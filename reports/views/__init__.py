"""The records as text for a terminal, HTML, Markdown, JUnit XML and benchmark JSON."""
