"""The listening test in the browser, and its analysis."""
