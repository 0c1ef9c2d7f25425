"""Kafka: the topics, and the Faust app that runs the monitors on them."""
