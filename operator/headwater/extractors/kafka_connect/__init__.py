"""Kafka Connect's connectors, and the lineage that their settings imply.

Settings hold secrets, so none is stored or quoted. Only the names of tables, topics and classes are taken from them.
"""
