"""A capture reader that follows docs/format.md and shares no code with the library.

It favors clarity over speed: it always scans instead of using the index, and searches linearly.
"""
