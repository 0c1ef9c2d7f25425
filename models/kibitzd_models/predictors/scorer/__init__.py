"""The bundled model: a network that scores each legal move from chess features."""
