"""`tox -e oldest` installs the lower limits that pyproject.toml states."""

import configparser
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_it_pins_each_dependency_and_python_to_its_lower_limit():
    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    dependencies = re.search(r"(?ms)^dependencies = \[$(.*?)^\]", project)[1]
    pins = [requirement.replace(">=", "==") for requirement in re.findall(r'"([^";]+).*"', dependencies)]
    tox = configparser.ConfigParser()
    tox.read(ROOT / "tox.ini", encoding="utf-8")
    assert tox["testenv:oldest"]["deps"].split() == pins
    assert f'requires-python = ">={tox["testenv:oldest"]["base_python"].removeprefix("python")}"' in project
