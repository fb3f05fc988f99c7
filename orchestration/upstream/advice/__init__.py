"""A language model's jobs: what it is told, the shape of its answer, and the checks on that answer.

Nothing here decides anything. No answer has a field for a number, a confidence or a piece of evidence.
"""
