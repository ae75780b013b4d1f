"""pyproject.toml holds all else, but cannot both find the packages under src/ and add those beside it."""

from setuptools import find_packages, setup

setup(packages=[*find_packages("src"), "imfcast.deployments", "imfcast.flows", "imfcast.tasks"])
