"""The cluster, as the settings describe it."""

import logging
import os
import re
import ssl

from kibitzd.config import Settings, credential
from kibitzd_models.errors import InputError
from kibitzd_models.io.text_files import read_text, user_path
from kibitzd_pipelines.kafka.cluster import Cluster


def open_cluster(settings: Settings) -> Cluster:
    """Raises `InputError` if the settings do not add up. Nothing is contacted yet."""
    brokers = tuple((settings.kafka or "").removeprefix("kafka://").replace(",", " ").split())
    if not brokers or not all(re.fullmatch(r"\S+:\d{1,5}", broker) for broker in brokers):
        raise InputError("--kafka needs HOST:PORT, such as 127.0.0.1:9092; `make kafka` starts one")
    password = os.environ.get("KIBITZD_KAFKA_PASSWORD")
    if file := settings.kafka_password_file or credential("kafka-password", os.environ):
        password = read_text(user_path(file)).strip()
    if settings.kafka_sasl and not (settings.kafka_username and password):
        raise InputError(
            "kafka_sasl needs kafka_username, and kafka_password_file or KIBITZD_KAFKA_PASSWORD"
        )
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # We say it once, with the fix.
    return Cluster(
        brokers,
        settings.kafka_prefix,
        settings.kafka_partitions,
        _tls(settings),
        settings.kafka_sasl,
        settings.kafka_username,
        password,
    )


def _tls(settings: Settings) -> ssl.SSLContext | None:
    if not (settings.kafka_tls or settings.kafka_ca_file or settings.kafka_cert_file):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file)
    except OSError as error:
        raise InputError(
            f"kafka_ca_file needs PEM certificates, and kafka_cert_file one and its key: {error}"
        ) from error
    return context
