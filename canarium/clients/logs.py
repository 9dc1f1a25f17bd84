"""Client libraries log URLs and reply bodies, which must reach neither the terminal nor Prefect."""

import logging


def silence(*libraries: str) -> None:
    for library in libraries:
        logger = logging.getLogger(library)
        logger.handlers = [logging.NullHandler()]
        logger.propagate = False
