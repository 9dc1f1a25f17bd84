"""Kernels and notebooks on a Jupyter Server."""

from canarium.providers.jupyter.actions import DESCRIPTORS, PURGE
from canarium.providers.jupyter.scenario import NotebookRoundTrip
from canarium.providers.jupyter.settings import JupyterTool
from canarium.providers.provider import Provider

PROVIDER = Provider(tool=JupyterTool, descriptors=[*DESCRIPTORS, PURGE], scenarios=[NotebookRoundTrip])
