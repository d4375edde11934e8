"""Hands settings.ini to setuptools."""

from configparser import ConfigParser

from setuptools import setup

settings = ConfigParser()
with open("settings.ini", encoding="utf-8") as file:
    settings.read_file(file)

setup(
    **settings["metadata"],
    install_requires=settings["requirements"]["install"].split(),
    extras_require={name: requirements.split() for name, requirements in settings["extras"].items()},
    entry_points={
        "console_scripts": [f"{name}={function}" for name, function in settings["scripts"].items()],
        # With this, nbdev turns `names` in the notebooks' prose into links.
        "nbdev": ["pyre_nb=pyre_nb._modidx:d"],
    },
)
