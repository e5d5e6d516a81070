"""Destroying what is forgotten, erased or too old.

Every way in builds a `Request`. A `Plan` works out what that takes, a `Checklist` shows it to a
person, and `running.run` carries it out.
"""
