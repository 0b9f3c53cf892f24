"""The data model: a program as plain records, and the checks on their meaning. Private."""
